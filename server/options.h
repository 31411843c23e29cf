#ifndef HASRUN_SERVER_OPTIONS_H_
#define HASRUN_SERVER_OPTIONS_H_

#include <string>

#include "absl/time/time.h"
#include "server/cache/options.h"
#include "server/rpc/options.h"

namespace hasrun {

// All that can be set about a daemon.
struct DaemonOptions {
  std::string directory;
  // It stops after this long with no call in flight.
  absl::Duration idle_exit = absl::InfiniteDuration();
  // With no address, it listens on `socket` in the directory.
  RpcOptions rpc;
  CacheOptions cache;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_OPTIONS_H_
