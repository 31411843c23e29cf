# find_package(hasrun) defines hasrun::hasrun, the client library.
include(${CMAKE_CURRENT_LIST_DIR}/client_libraries.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/hasrunTargets.cmake)
