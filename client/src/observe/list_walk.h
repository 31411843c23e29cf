#ifndef HASRUN_CLIENT_SRC_OBSERVE_LIST_WALK_H_
#define HASRUN_CLIENT_SRC_OBSERVE_LIST_WALK_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "client/src/observe/filled_list.h"

namespace hasrun {

// A stored watch list as this caller fills it in.
struct Candidate {
  std::string bytes;
  FilledList filled;
  Recipe recipe;
  Fingerprint fingerprint;
};

// Shows `visit` the lists that a declared recipe leads to, a few at a time and
// the likeliest first, until it returns true or there is no more hope. The
// first is the one that last worked here, which costs no round trip.
absl::Status WalkLists(
    const Caller& caller, Filler& filler, const Recipe& declared,
    absl::FunctionRef<absl::StatusOr<bool>(std::vector<Candidate>&)> visit);

// The list that last worked here, or "".
std::string RecallList(Session& session, const Fingerprint& declared);

// Makes this list the first of the next walk.
void RememberList(Session& session, const Recipe& declared,
                  const std::string& bytes);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_OBSERVE_LIST_WALK_H_
