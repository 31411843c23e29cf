#ifndef HASRUN_SERVER_CACHE_ACTIONS_H_
#define HASRUN_SERVER_CACHE_ACTIONS_H_

#include <optional>
#include <string>

#include "server/cache/finder.h"
#include "server/cache/publisher.h"

// Declared here to spare every user of Cache the generated header.
namespace build::bazel::remote::execution::v2 {
class ActionResult;
class GetActionResultRequest;
}  // namespace build::bazel::remote::execution::v2

namespace hasrun {

namespace reapi = build::bazel::remote::execution::v2;

// Results of the Remote Execution API, as entries in a key space of their own.
// Thread-safe; calls may wait on disk.
class Actions {
 public:
  Actions(Storage& storage, Blobs& blobs, Finder& finder, Publisher& publisher)
      : storage_(storage),
        blobs_(blobs),
        finder_(finder),
        publisher_(publisher) {}

  // The encoded ActionResult, or nothing on a miss.
  absl::StatusOr<std::optional<std::string>> Get(
      const Scope& scope, const reapi::GetActionResultRequest& request);

  // Stores `result` in place of any earlier one, after moving bytes inside it
  // to blobs. FailedPrecondition if the scope lacks a blob that it needs.
  absl::Status Update(const Scope& scope, const std::string& user,
                      const Digest& action, reapi::ActionResult& result);

 private:
  absl::Status RecheckIfRerun(const Scope& scope, const NewEntry& entry);

  Storage& storage_;
  Blobs& blobs_;
  Finder& finder_;
  Publisher& publisher_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_CACHE_ACTIONS_H_
