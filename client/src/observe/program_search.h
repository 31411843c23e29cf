// Finds the searches of PATH in a trace. Another user's PATH has other
// directories, so a search must be repeated there and not checked step by step.
#ifndef HASRUN_CLIENT_SRC_OBSERVE_PROGRAM_SEARCH_H_
#define HASRUN_CLIENT_SRC_OBSERVE_PROGRAM_SEARCH_H_

#include <string>

#include "absl/container/flat_hash_map.h"
#include "client/src/observe/history.h"
#include "client/src/observe/rules.h"

namespace hasrun {

struct ProgramSearch {
  std::string name;
  // Empty if it wasn't found.
  std::string found_in;
  // It used nothing that lies near it, so it would do the same anywhere.
  bool self_contained = false;
  Stamp stamp;
};

struct ProgramSearches {
  // The search that an access was part of, or null.
  const ProgramSearch* For(const Access& access) const;

  // By each path that a search tried, up to where it ended.
  absl::flat_hash_map<std::string, ProgramSearch> by_path;
};

ProgramSearches FindProgramSearches(const History& history,
                                    const Circumstances& circumstances);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_OBSERVE_PROGRAM_SEARCH_H_
