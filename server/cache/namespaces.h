#ifndef HASRUN_SERVER_CACHE_NAMESPACES_H_
#define HASRUN_SERVER_CACHE_NAMESPACES_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "server/index/index.h"
#include "server/index/peers.h"

namespace hasrun {

inline constexpr absl::string_view kDefaultNamespace = "default";

// InvalidArgument unless `name` can name a namespace.
absl::Status CheckNamespaceName(absl::string_view name);

struct NamespaceSettings {
  // 0 for none.
  uint64_t quota_bytes = 0;
  // Where a lookup goes next, in order. Their own settings don't count.
  std::vector<std::string> read_through;
};

// The settings of namespaces. One needn't be created: without settings it has
// no quota and reads only itself. Thread-safe; only Load and Update wait on
// disk.
class Namespaces {
 public:
  explicit Namespaces(Index& index) : index_(index) {}

  // In a cluster, it then follows what other daemons change.
  absl::Status Load();
  // InvalidArgument for a bad name.
  absl::StatusOr<Scope> Resolve(absl::string_view name) const;
  NamespaceSettings Get(const std::string& name) const;
  // Those that have any.
  std::map<std::string, NamespaceSettings> All() const;
  // After OK, it holds on every daemon.
  absl::Status Update(const std::string& name,
                      absl::FunctionRef<void(NamespaceSettings&)> edit);

 private:
  absl::Status Reload();
  absl::Status Edit(const std::string& name,
                    absl::FunctionRef<void(NamespaceSettings&)> edit);

  Index& index_;
  absl::Mutex updating_;
  // So that an older reading never replaces a newer one.
  absl::Mutex loading_;
  mutable absl::Mutex mutex_;
  std::map<std::string, NamespaceSettings> settings_ ABSL_GUARDED_BY(mutex_);
  Peers::Subscription subscription_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_CACHE_NAMESPACES_H_
