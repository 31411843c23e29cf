#ifndef HASRUN_CLIENT_SRC_TRACE_RESOLVER_H_
#define HASRUN_CLIENT_SRC_TRACE_RESOLVER_H_

#include <sys/types.h>

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "client/src/trace/access.h"

namespace hasrun {

// Walks paths as the kernel will for another process, and notes the way.
class Resolver {
 public:
  // Fills in `real`, `before` and `waypoints` from `path`. If the way ends at
  // something that is no directory before a "..", `real` is that.
  void Resolve(pid_t process, Links links, Access& access);

  // After a link or a directory was made, moved or removed.
  void Forget() { directories_.clear(); }

 private:
  struct Place {
    std::string real;
    std::vector<Waypoint> waypoints;
    // It leads through /proc, so it differs by process and by moment.
    bool fleeting = false;
  };

  // Moves `place` along `rest`, and returns what stands at the end.
  Stamp Walk(pid_t process, absl::string_view rest, Links links, Place& place,
             int& links_left);

  absl::flat_hash_map<std::string, Place> directories_;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRACE_RESOLVER_H_
