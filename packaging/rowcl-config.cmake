# Defines rowcl::rowcl (shared) and rowcl::static. Paths are relative to this file, so the
# installed tree may move.

if(NOT TARGET rowcl::rowcl)
  get_filename_component(_rowcl_lib "${CMAKE_CURRENT_LIST_DIR}/../.." REALPATH)
  file(RELATIVE_PATH _rowcl_include "@LIBDIR@" "@PREFIX@/include")

  add_library(rowcl::rowcl SHARED IMPORTED)
  set_target_properties(rowcl::rowcl PROPERTIES
    IMPORTED_LOCATION "${_rowcl_lib}/librowcl.so.1"
    IMPORTED_SONAME librowcl.so.1
    INTERFACE_INCLUDE_DIRECTORIES "${_rowcl_lib}/${_rowcl_include}")

  add_library(rowcl::static STATIC IMPORTED)
  set_target_properties(rowcl::static PROPERTIES
    IMPORTED_LOCATION "${_rowcl_lib}/librowcl.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_rowcl_lib}/${_rowcl_include}"
    INTERFACE_LINK_LIBRARIES "pthread;dl;m")
endif()
