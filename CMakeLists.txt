# For add_subdirectory and FetchContent. Cargo builds the library inside the project's build tree.
cmake_minimum_required(VERSION 3.16)
project(rowcl NONE)

find_program(ROWCL_CARGO cargo HINTS "$ENV{HOME}/.cargo/bin")
if(NOT ROWCL_CARGO)
  message(FATAL_ERROR "rowcl is built with Cargo: install Rust, or set ROWCL_CARGO")
endif()

set(built "${PROJECT_BINARY_DIR}/release")
include(packaging/rowcl-import.cmake)
rowcl_import("${PROJECT_SOURCE_DIR}/include" "${built}" "${built}" GLOBAL)
get_target_property(shared rowcl::rowcl IMPORTED_LOCATION)
get_target_property(static rowcl::static IMPORTED_LOCATION)
if(WIN32)
  list(APPEND shared "${built}/rowcl.dll.lib")
elseif(NOT APPLE)
  set(name_it COMMAND "${CMAKE_COMMAND}" -E create_symlink librowcl.so "${shared}")
endif()

# Cargo leaves out link-time optimisation if it also builds the rlib.
add_custom_target(rowcl_build
  COMMAND "${ROWCL_CARGO}" rustc --release --locked --lib --crate-type cdylib,staticlib
          --manifest-path "${PROJECT_SOURCE_DIR}/Cargo.toml" --target-dir "${PROJECT_BINARY_DIR}"
  ${name_it}
  BYPRODUCTS ${shared} "${static}"
  USES_TERMINAL VERBATIM)
add_dependencies(rowcl::rowcl rowcl_build)
add_dependencies(rowcl::static rowcl_build)
