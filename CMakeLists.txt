cmake_minimum_required(VERSION 3.25)
project(hasrun VERSION 0.1.0 LANGUAGES C CXX)

option(HASRUN_BUILD_TESTS "Build the tests and benchmarks" ON)
option(HASRUN_STATIC_CLI "Link the CLI's libraries statically, for a quick start" ON)
set(HASRUN_SANITIZER_REPORTS "" CACHE PATH "Use ASan and UBSan, which report to this directory")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers
                    $<$<CXX_COMPILER_ID:Clang>:-Wthread-safety>)

if(HASRUN_SANITIZER_REPORTS)
  include(cmake/sanitizers.cmake)
endif()

include(cmake/client_libraries.cmake)
# Debian's Abseil has only the MutexLock(Mutex*) that later ones deprecate.
if(absl_VERSION VERSION_GREATER_EQUAL 20250814)
  add_compile_options(-Wno-deprecated-declarations)
endif()

include(cmake/layer.cmake)

add_subdirectory(common)
add_subdirectory(proto)
add_subdirectory(client)
add_subdirectory(server)
add_subdirectory(packaging)
include(cmake/install.cmake)
if(HASRUN_BUILD_TESTS)
  add_subdirectory(tests)
endif()
