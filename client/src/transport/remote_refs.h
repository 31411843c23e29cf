// The Refs service, in the client's own types. Each call takes any number of
// names, and does what the method of Client with its name does.
#ifndef HASRUN_CLIENT_SRC_TRANSPORT_REMOTE_REFS_H_
#define HASRUN_CLIENT_SRC_TRANSPORT_REMOTE_REFS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "hasrun/ref.h"

namespace hasrun {

class Connection;

absl::StatusOr<std::vector<std::optional<Ref>>> GetRefs(
    Connection& connection, RefSpace space,
    absl::Span<const std::string> names);

absl::StatusOr<std::vector<Ref>> SetRefs(Connection& connection, RefSpace space,
                                         absl::Span<const Ref> refs,
                                         IfBound if_bound);

absl::StatusOr<std::vector<bool>> DeleteRefs(
    Connection& connection, RefSpace space,
    absl::Span<const std::string> names);

absl::StatusOr<std::vector<Ref>> ListRefs(Connection& connection,
                                          RefSpace space,
                                          const std::string& prefix);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRANSPORT_REMOTE_REFS_H_
