// Names for results and for content.
#ifndef HASRUN_REF_H_
#define HASRUN_REF_H_

#include <string>
#include <variant>

#include "absl/time/time.h"
#include "hasrun/digest.h"

namespace hasrun {

// Each has its own names, and its own rule for how long a ref lasts.
enum class RefSpace {
  // NAME@VERSION, for people. It names an entry, which it keeps from eviction
  // whenever that is stored, and it lasts until it is deleted.
  kNames,
  // A version of an outside object. It names the digest of bytes that the cache
  // need not have.
  kObjects,
  // Another tool's hash; start the name with the tool's. It names an entry or a
  // blob, keeps neither, and counts as absent while the cache lacks that.
  kHashes,
};

struct Ref {
  std::string name;
  std::variant<Fingerprint, Digest> target;
  // For the tool that sets it: up to 1 KiB.
  std::string note;
  // Who set it, and when. hasrun fills these in.
  std::string user;
  absl::Time time;
};

// What to do with a name that already has another target.
enum class IfBound { kRefuse, kReplace };

}  // namespace hasrun

#endif  // HASRUN_REF_H_
