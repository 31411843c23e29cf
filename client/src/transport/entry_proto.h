#ifndef HASRUN_CLIENT_SRC_TRANSPORT_ENTRY_PROTO_H_
#define HASRUN_CLIENT_SRC_TRANSPORT_ENTRY_PROTO_H_

#include "absl/status/statusor.h"
#include "hasrun/entry.h"
#include "hasrun/v1/types.pb.h"

namespace hasrun {

void ToProto(const Entry& entry, v1::Entry* message);

// InvalidArgument if the server sent something that this client can't use.
absl::StatusOr<Entry> FromProto(const v1::Entry& message);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRANSPORT_ENTRY_PROTO_H_
