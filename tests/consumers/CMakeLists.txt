cmake_minimum_required(VERSION 3.16)
project(consumer CXX)

find_package(rowcl 0.1 REQUIRED)
set(CMAKE_CXX_STANDARD 11)
set(CMAKE_CXX_EXTENSIONS OFF)
# Warnings in rowcl's headers count too.
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)
add_compile_options(-Wall -Wextra -pedantic -Wconversion -Wshadow -Werror)

add_executable(shared consumer.cc)
target_link_libraries(shared rowcl::rowcl)
add_executable(static consumer.cc)
target_link_libraries(static rowcl::static)
