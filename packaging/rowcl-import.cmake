# Defines rowcl::rowcl (shared) and rowcl::static. `bin` matters only on Windows, and `scope` is
# GLOBAL or empty.
function(rowcl_import include lib bin scope)
  add_library(rowcl::rowcl SHARED IMPORTED ${scope})
  add_library(rowcl::static STATIC IMPORTED ${scope})
  if(WIN32)
    set(shared IMPORTED_LOCATION "${bin}/rowcl.dll" IMPORTED_IMPLIB "${lib}/rowcl.dll.lib")
    set(static rowcl.lib)
    set(needs ntdll userenv ws2_32 dbghelp)
  elseif(APPLE)
    set(shared IMPORTED_LOCATION "${lib}/librowcl.dylib" IMPORTED_SONAME @rpath/librowcl.dylib)
    set(static librowcl.a)
    set(needs iconv m)
  else()
    set(shared IMPORTED_LOCATION "${lib}/librowcl.so.1" IMPORTED_SONAME librowcl.so.1)
    set(static librowcl.a)
    set(needs pthread ${CMAKE_DL_LIBS} m)
  endif()
  set_target_properties(rowcl::rowcl PROPERTIES ${shared})
  set_target_properties(rowcl::static PROPERTIES
    IMPORTED_LOCATION "${lib}/${static}" INTERFACE_LINK_LIBRARIES "${needs}")
  set_target_properties(rowcl::rowcl rowcl::static PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${include}")
endfunction()
