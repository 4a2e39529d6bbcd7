# Defines the target hwdetect::hwdetect, and hwdetect_FORTRAN_SOURCE, the module to
# compile with a Fortran program. The program links its own MPI.
get_filename_component(_hwdetect_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
if(NOT TARGET hwdetect::hwdetect)
  add_library(hwdetect::hwdetect SHARED IMPORTED)
  set_target_properties(hwdetect::hwdetect PROPERTIES
    IMPORTED_LOCATION "${_hwdetect_prefix}/lib/libhwdetect.so.1"
    IMPORTED_SONAME libhwdetect.so.1
    INTERFACE_INCLUDE_DIRECTORIES "${_hwdetect_prefix}/include")
endif()
set(hwdetect_FORTRAN_SOURCE "${_hwdetect_prefix}/include/hwdetect.f90")
unset(_hwdetect_prefix)
