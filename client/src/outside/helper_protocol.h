// What the client and its helper hasrun-s3 say to each other. They are built
// and installed together.
#ifndef HASRUN_CLIENT_SRC_OUTSIDE_HELPER_PROTOCOL_H_
#define HASRUN_CLIENT_SRC_OUTSIDE_HELPER_PROTOCOL_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/s3_object.h"
#include "hasrun/digest.h"

namespace hasrun {

struct ObjectFile {
  S3Object object;
  std::string path;
  Digest digest;
  // For an upload: the file's change time when it was hashed.
  int64_t changed_nanos = 0;
};

struct HelperMessage {
  enum class Type : char {
    // Takes one address, and gives the object or all under the prefix.
    kLook = 'l',
    // Creates each path from its object, and gives its digest.
    kDownload = 'd',
    // Writes each path, whose digest is given, in place of the object with that
    // ETag, or of none. Gives the new objects, after a failure too.
    kUpload = 'u',
    // The helper sends any number of the first, and then the second.
    kProgress = 'p',
    kReply = 'r',
  };

  Type type = Type::kReply;
  std::vector<ObjectFile> files;
  // Since the last message.
  uint64_t moved_bytes = 0;
  // These two are of a reply. The endpoint is empty for AWS.
  absl::Status status;
  std::string endpoint;
};

absl::Status SendHelperMessage(int socket, const HelperMessage& message);

// Gives up if `check` fails, which is asked ten times a second.
absl::StatusOr<HelperMessage> ReceiveHelperMessage(
    int socket, absl::FunctionRef<absl::Status()> check);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_OUTSIDE_HELPER_PROTOCOL_H_
