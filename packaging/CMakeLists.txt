# Linked statically, so that it starts whatever C library the machine has.
add_executable(launcher EXCLUDE_FROM_ALL launcher.cc)
target_link_options(launcher PRIVATE -static -Wl,--gc-sections)
set_target_properties(launcher PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
