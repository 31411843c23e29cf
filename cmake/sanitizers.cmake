# Builds with ASan and UBSan. Reports go to files in HASRUN_SANITIZER_REPORTS.
file(MAKE_DIRECTORY ${HASRUN_SANITIZER_REPORTS})

add_library(hasrun_sanitizer_options OBJECT ${CMAKE_CURRENT_LIST_DIR}/sanitizer_options.cc)
target_compile_definitions(hasrun_sanitizer_options PRIVATE
  REPORTS="${HASRUN_SANITIZER_REPORTS}")
set(is_program "$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>")
link_libraries("$<BUILD_INTERFACE:$<${is_program}:hasrun_sanitizer_options>>")

# What tests preload runs before the sanitizers are ready.
set(is_preloaded "$<STREQUAL:$<TARGET_PROPERTY:TYPE>,MODULE_LIBRARY>")
set(flag -fsanitize=address,undefined)
# Unoptimised code compiles quickest, and has no mistake optimised away.
add_compile_options("$<$<NOT:${is_preloaded}>:${flag}>" -O0 -g1)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
# As shared libraries, GCC's two runtimes don't both heed log_path.
add_link_options("$<${is_program}:${flag}>"
  "$<$<AND:${is_program},$<CXX_COMPILER_ID:GNU>>:-static-libasan;-static-libubsan>")
