// Names a trace's paths so that each leads to the right file for another user.
// Pure.
//
// A command that reaches /home/ann/data may have been given that text, or have
// worked it out from its home directory or from "..". For another user those
// are three different places. The text that it had in sight tells which.
#ifndef HASRUN_CLIENT_SRC_OBSERVE_NAMING_H_
#define HASRUN_CLIENT_SRC_OBSERVE_NAMING_H_

#include <set>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "client/src/observe/roots.h"
#include "client/src/observe/rules.h"

namespace hasrun {

// Of the paths asked about, those that the command could have read as text.
struct SpelledOut {
  // In its arguments or its files.
  std::set<std::string> in_text;
  std::set<std::string> in_variables;
};

// The paths whose spelling would change a name.
std::set<std::string> PathsInQuestion(absl::Span<const Need> needs,
                                      const Roots& roots);

struct NamedNeed {
  Condition condition;
  // Null for a condition that naming added.
  const Need* need = nullptr;
};

// Each condition once, in order. A path that may be meant in two ways gets both
// names, and a root that was spelled out gets a kLocation.
std::vector<NamedNeed> NameNeeds(absl::Span<const Need> needs,
                                 const Roots& roots,
                                 const SpelledOut& spelled_out);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_OBSERVE_NAMING_H_
