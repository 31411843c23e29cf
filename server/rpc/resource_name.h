// How the Remote Execution API names a blob in a ByteStream call.
#ifndef HASRUN_SERVER_RPC_RESOURCE_NAME_H_
#define HASRUN_SERVER_RPC_RESOURCE_NAME_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "hasrun/digest.h"

namespace hasrun {

struct ResourceName {
  // Unchecked, and perhaps empty.
  std::string instance;
  // The client's word for an upload; empty in the name of a download.
  std::string upload;
  Digest digest;
  bool zstd = false;
};

// Both take any bytes. InvalidArgument shows the form that was expected.
//
// [INSTANCE/](blobs|compressed-blobs/zstd)/HASH/SIZE
absl::StatusOr<ResourceName> ParseDownloadName(absl::string_view name);
// [INSTANCE/]uploads/UUID/(blobs|compressed-blobs/zstd)/HASH/SIZE[/ANYTHING]
absl::StatusOr<ResourceName> ParseUploadName(absl::string_view name);

}  // namespace hasrun

#endif  // HASRUN_SERVER_RPC_RESOURCE_NAME_H_
