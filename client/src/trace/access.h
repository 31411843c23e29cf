// What a traced process was seen to do.
#ifndef HASRUN_CLIENT_SRC_TRACE_ACCESS_H_
#define HASRUN_CLIENT_SRC_TRACE_ACCESS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/src/local/stamp.h"
#include "common/encoding.h"

namespace hasrun {

// A place that decided where a path leads: a symlink, or a directory that ".."
// stepped out of.
struct Waypoint {
  std::string path;
  Stamp stamp;
};

struct Access {
  enum class Op : char {
    // These follow a last symlink.
    kRead,
    kExecute,
    kStat,
    kEnter,
    // These don't. kLinkStat sees what kStat would, if it is no link.
    kLinkStat,
    kReadLink,
    // `detail` is the listing.
    kList,

    // These change something, unless `failed`.
    kWrite,
    kEmpty,
    kChangeInPlace,
    kMakeDirectory,
    // A symlink, a hard link or a FIFO.
    kMakeOther,
    kRemove,
    // Always one after the other.
    kRenameFrom,
    kRenameTo,

    // These have only a `detail`: an address, or what couldn't be seen.
    kBind,
    kConnect,
    kUnseen,
    // A process read all of its variables.
    kEnvironment,
  };
  enum Flag : uint32_t {
    kFailed = 1 << 0,
    // The path started at the current directory or a descriptor.
    kRelative = 1 << 1,
    // Of kWrite, as open(2) was asked.
    kTruncates = 1 << 2,
    kReadable = 1 << 3,
    // Of kWrite and kRenameTo: success shows whether the path existed.
    kProbes = 1 << 4,
    // Of kRead: the source of a hard link, whose change time that moves.
    kLinked = 1 << 5,
    // `path` is no spelling of the process's, but where its waypoints led.
    kResolved = 1 << 6,
    // It asked whether it may write there, or was told that it may not.
    kAsksToWrite = 1 << 7,
  };

  Op op = Op::kRead;
  // Absolute and clean, but otherwise as the process spelled it.
  std::string path;
  // With every symlink resolved that the call would follow.
  std::string real;
  // What stood at `real` just before the call.
  Stamp before;
  uint32_t flags = 0;
  // For a symlink at `real`, its target.
  std::string detail;
  std::vector<Waypoint> waypoints;
  // Where a relative path started.
  std::string base;
  // In the order that the calls began.
  uint64_t sequence = 0;

  bool has(Flag flag) const { return (flags & flag) != 0; }
  bool changes() const { return op >= Op::kWrite && op <= Op::kRenameTo; }
  bool has_path() const { return op <= Op::kRenameTo; }
};

// The flags of a kWrite, from those of open(2).
uint32_t WriteFlagsOf(uint64_t open_flags);

// For the pipe between the tracer and hasrun, which are one build.
void AppendAccess(const Access& access, std::string& out);
absl::StatusOr<Access> ReadAccess(Decoder& decoder);

// A directory's names in order, each as a letter for its type, the name and a
// NUL. Programs such as find go by those types without asking again.
absl::StatusOr<std::string> ReadListing(const std::string& directory);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRACE_ACCESS_H_
