# Linked statically, so that it starts whatever C library the machine has.
add_executable(launcher EXCLUDE_FROM_ALL launcher.cc)
target_link_options(launcher PRIVATE -static -Wl,--gc-sections)
set_target_properties(launcher PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# Where the tarball and the wheel put the libraries. A separate path for the build would be
# padded with an empty entry, which stands for the current directory.
set_target_properties(hasrund hasrun-s3 PROPERTIES
  INSTALL_RPATH "$ORIGIN/../lib/hasrun" BUILD_WITH_INSTALL_RPATH ON)
# Unlike the newer tag, this one also holds for the libraries that those need.
set_property(TARGET hasrund hasrun-s3 APPEND PROPERTY LINK_OPTIONS -Wl,--disable-new-dtags)
