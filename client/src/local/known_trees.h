// The large trees that were last used on this host. A directory of 500,000
// files has one of 27 MB, which each hit would otherwise download.
#ifndef HASRUN_CLIENT_SRC_LOCAL_KNOWN_TREES_H_
#define HASRUN_CLIENT_SRC_LOCAL_KNOWN_TREES_H_

#include <string>

#include "absl/strings/string_view.h"
#include "hasrun/digest.h"

namespace hasrun {

bool IsTreeKnown(const std::string& local_directory, const Digest& digest);

// Verified bytes, or "".
std::string RecallTree(const std::string& local_directory,
                       const Digest& digest);

// May pass over the tree, and forget those that were used longest ago.
void RememberTree(const std::string& local_directory, const Digest& digest,
                  absl::string_view bytes);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_LOCAL_KNOWN_TREES_H_
