# Defines LMDB::LMDB. LMDB has no CMake package, and a pkg-config file only on
# some distributions.
find_path(LMDB_INCLUDE_DIR lmdb.h)
find_library(LMDB_LIBRARY lmdb)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(LMDB REQUIRED_VARS LMDB_LIBRARY LMDB_INCLUDE_DIR)

if(LMDB_FOUND AND NOT TARGET LMDB::LMDB)
  # conda-forge's has no SONAME, which CMake allows for only when given a plain path.
  add_library(LMDB::LMDB INTERFACE IMPORTED)
  set_target_properties(LMDB::LMDB PROPERTIES
    INTERFACE_LINK_LIBRARIES ${LMDB_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${LMDB_INCLUDE_DIR})
endif()
