#ifndef HASRUN_SERVER_CACHE_REFS_H_
#define HASRUN_SERVER_CACHE_REFS_H_

#include <string>
#include <vector>

#include "hasrun/v1/refs.pb.h"
#include "server/cache/space.h"
#include "server/cache/storage.h"

namespace hasrun {

// The rules of refs, which refs.proto states. InvalidArgument: a ref is
// malformed or past a limit. Thread-safe; calls may wait on disk.
class Refs {
 public:
  using Names = absl::Span<const std::string>;

  struct Page {
    std::vector<v1::Ref> refs;
    // Empty after the last page.
    std::string next_page_token;
  };

  enum class IfBound { kRefuse, kReplace };

  Refs(Storage& storage, const Namespaces& namespaces, Space& space)
      : storage_(storage), namespaces_(namespaces), space_(space) {}

  // An absent one has no target.
  absl::StatusOr<std::vector<v1::Ref>> Get(const Scope& scope,
                                           v1::Ref::Space space, Names names);

  // Returns what each name stands for afterwards.
  absl::StatusOr<std::vector<v1::Ref>> Set(const Scope& scope,
                                           v1::Ref::Space space,
                                           std::vector<v1::Ref> refs,
                                           IfBound if_bound);

  // Returns whether the scope's home had each.
  absl::StatusOr<std::vector<bool>> Delete(const Scope& scope,
                                           v1::Ref::Space space, Names names);

  absl::StatusOr<Page> List(const Scope& scope, v1::Ref::Space space,
                            const std::string& prefix,
                            const std::string& page_token);

  // Deletes the tools' refs that have outlasted their use, until `stopped`.
  absl::Status Sweep(absl::FunctionRef<bool()> stopped);

 private:
  // Returns where to go on, which is empty at the start and at the end.
  absl::StatusOr<std::string> SweepBatch(const std::string& namespace_name,
                                         const std::string& from);

  Storage& storage_;
  const Namespaces& namespaces_;
  Space& space_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_CACHE_REFS_H_
