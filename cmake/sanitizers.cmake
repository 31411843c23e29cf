# Builds everything with ASan and UBSan. Reports go to files in HASRUN_SANITIZER_REPORTS.
file(MAKE_DIRECTORY ${HASRUN_SANITIZER_REPORTS})
add_compile_options(-fsanitize=address,undefined -O1 -g1 -fno-omit-frame-pointer)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
# As shared libraries, GCC's two runtimes don't both heed log_path.
add_link_options(-fsanitize=address,undefined
                 "$<$<CXX_COMPILER_ID:GNU>:-static-libasan;-static-libubsan>")

add_library(hasrun_sanitizer_options OBJECT ${CMAKE_CURRENT_LIST_DIR}/sanitizer_options.cc)
target_compile_definitions(hasrun_sanitizer_options PRIVATE
  REPORTS="${HASRUN_SANITIZER_REPORTS}")
add_link_options($<TARGET_OBJECTS:hasrun_sanitizer_options>)
link_libraries($<BUILD_INTERFACE:hasrun_sanitizer_options>)
