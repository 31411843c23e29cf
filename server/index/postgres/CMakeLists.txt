find_package(PostgreSQL REQUIRED)

hasrun_layer(hasrun_postgres . hasrun_index hasrun_log)
target_link_libraries(hasrun_postgres PRIVATE PostgreSQL::PostgreSQL)

# The daemon carries its schema, as one string literal.
file(GLOB scripts CONFIGURE_DEPENDS *.sql)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${scripts})
foreach(script ${scripts})
  file(READ ${script} text)
  string(APPEND schema "${text}")
endforeach()
file(CONFIGURE OUTPUT postgres_schema.inc CONTENT "R\"sql(@schema@)sql\"" @ONLY)
target_include_directories(hasrun_postgres PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
