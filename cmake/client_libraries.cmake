# What libhasrun links. This is installed with it, for find_package(hasrun).
list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR})
find_package(Threads REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(absl CONFIG REQUIRED)
# Only its own package knows that a current Protobuf needs Abseil. Debian lacks that.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()
find_package(gRPC CONFIG REQUIRED)
find_package(LMDB REQUIRED)
find_package(PkgConfig REQUIRED)
list(POP_BACK CMAKE_MODULE_PATH)
