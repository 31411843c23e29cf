// Rules out that content mentions a name, without having the content. A sketch
// goes by the ends and the length of each word, so it gives away none of them.
#ifndef HASRUN_CLIENT_SRC_BASE_TEXT_SKETCH_H_
#define HASRUN_CLIENT_SRC_BASE_TEXT_SKETCH_H_

#include <string>

#include "absl/strings/string_view.h"

namespace hasrun {

// By a file's first bytes.
bool LooksLikeText(absl::string_view start);

// Under 900 bytes, and a few dozen for a few words.
std::string SketchText(absl::string_view content);

// True wherever VariableSearch would find the name, in any of the ways that
// suit the content; seldom elsewhere. Always true of an empty sketch.
bool MayMention(absl::string_view sketch, absl::string_view name);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_BASE_TEXT_SKETCH_H_
