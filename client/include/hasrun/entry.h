// A stored result.
#ifndef HASRUN_ENTRY_H_
#define HASRUN_ENTRY_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "hasrun/digest.h"

namespace hasrun {

// One named part of a result.
struct Output {
  enum class Kind { kFile, kExecutable, kTree, kSymlink };
  // Where the daemon keeps the bytes.
  enum class Location { kIndex, kFile };
  // An object, or a prefix of objects, in a store of the user's.
  struct Outside {
    std::string uri;
    // Tells what was written from whatever may be there later.
    std::string version;
  };

  // A path from the workspace's root, or an absolute one.
  std::string name;
  Kind kind = Kind::kFile;
  Digest digest;
  std::vector<Location> locations;
  // If set, the daemon has none of the bytes.
  std::optional<Outside> outside;
};

// Who made an entry, and what it cost.
struct Provenance {
  std::string user;
  std::string host;
  absl::Time created;
  absl::Duration duration;
  std::string label;
  // A short description, such as the start of the command line.
  std::string summary;
};

struct Entry {
  // The blob that holds the encoded recipe.
  Digest recipe;
  std::vector<Output> outputs;
  Digest standard_output;
  Digest standard_error;
  Provenance provenance;
  // Empty unless the step was observed.
  Digest watch_list;
  // How many later runs gave other bytes. Only a list of conflicts has this.
  uint64_t conflicts = 0;

  const Fingerprint& fingerprint() const { return recipe.hash(); }
};

}  // namespace hasrun

#endif  // HASRUN_ENTRY_H_
