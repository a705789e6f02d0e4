# Paths are relative to this file, so the installed tree may move.

if(NOT TARGET rowcl::rowcl)
  include("${CMAKE_CURRENT_LIST_DIR}/rowcl-import.cmake")
  get_filename_component(_rowcl_lib "${CMAKE_CURRENT_LIST_DIR}/../.." REALPATH)
  file(RELATIVE_PATH _rowcl_up "@LIBDIR@" "@PREFIX@")
  rowcl_import("${_rowcl_lib}/${_rowcl_up}/include" "${_rowcl_lib}" "${_rowcl_lib}/${_rowcl_up}/bin" "")
endif()
