# hasrun_layer(NAME DIRECTORY [DEPENDENCY]...)
#
# A static library of the sources directly in DIRECTORY. Headers are included
# by their path from the project's root.
function(hasrun_layer name directory)
  file(GLOB sources CONFIGURE_DEPENDS ${directory}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()
