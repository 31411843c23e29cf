#include "client/src/trace/recorder.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <limits>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/src/base/paths.h"
#include "client/src/config/workspace.h"
#include "client/src/local/pointer.h"
#include "client/src/trace/addresses.h"
#include "client/src/trace/hide_own_files.h"

namespace hasrun {
namespace {

using Op = Access::Op;

// The kernel's own codes for a call that it will start again after a signal.
bool WillRestart(int64_t result) { return result <= -512 && result >= -516; }

bool IsKernels(const Access& access) {
  return IsWithin(access.real, "/proc") || IsWithin(access.real, "/sys");
}

// Opening these to write changes no file, and may block for as long as it
// likes.
bool IsChannel(const Stamp& stamp) {
  return stamp.exists() && !stamp.is_file() && !stamp.is_directory() &&
         !stamp.is_symlink();
}

}  // namespace

bool Recorder::Begin(Tracee& tracee, const SystemCall& call,
                     const CallArguments& arguments) {
  Call pending{{}, arguments};
  std::vector<Access> accesses = ReadCall(tracee, call, arguments, resolver_);
  while (FetchPointers(accesses))
    accesses = ReadCall(tracee, call, arguments, resolver_);
  for (Access& access : accesses) {
    if (access.op == Op::kWrite &&
        (IsChannel(access.before) || IsKernels(access))) {
      access.op = Op::kRead;
    }
    access.sequence = next_sequence_++;
    pending.shows_own_files |=
        call.number == SYS_getdents64 && access.op == Op::kList &&
        ::access(JoinPath(access.real, kOwnDirectory).c_str(), F_OK) == 0;
    if (access.changes() || access.op == Op::kBind) {
      pending.accesses.push_back(std::move(access));
    } else if (Prepare(access)) {
      recorded_.push_back(std::move(access));
    }
  }
  if (pending.accesses.empty() && !pending.shows_own_files) return false;
  unfinished_[tracee.id()] = std::move(pending);
  return true;
}

void Recorder::End(Tracee& tracee, int64_t result) {
  auto finished = unfinished_.extract(tracee.id());
  if (finished.empty() || WillRestart(result)) return;
  Call& call = finished.mapped();
  if (call.shows_own_files && result > 0)
    HideOwnFiles(tracee, call.arguments[1], result);
  for (Access& access : call.accesses) {
    if (result < 0) {
      access.flags |= Access::kFailed;
      const bool denied = result == -EACCES || result == -EROFS;
      if (denied) access.flags |= Access::kAsksToWrite;
      if (access.has_path() && (denied || !access.before.exists()))
        RecordParent(tracee, access);
    } else if (access.op == Op::kBind) {
      std::string bound =
          BoundAddress(tracee, static_cast<int>(call.arguments[0]));
      if (!bound.empty()) access.detail = std::move(bound);
    } else {
      written_.insert(access.real);
      if (access.op == Op::kMakeOther || access.before.is_symlink() ||
          (access.before.is_directory() && access.op != Op::kChangeInPlace)) {
        resolver_.Forget();
      }
    }
    recorded_.push_back(std::move(access));
  }
}

bool Recorder::FetchPointers(absl::Span<const Access> accesses) {
  bool fetched = false;
  for (const Access& access : accesses) {
    if (!access.has_path() || IsKernels(access) || !MeetsNewPointer(access))
      continue;
    fetch_(access);
    fetched = true;
  }
  return fetched;
}

// Asking once is enough, whatever came of it.
bool Recorder::MeetsNewPointer(const Access& access) {
  if (access.op == Op::kList) {
    return fetched_.insert(access.real + "/").second &&
           absl::StrContains(ReadListing(access.real).value_or(""),
                             std::string(kPointerSuffix) + '\0');
  }
  if (access.before.exists()) return false;
  const std::string pointer = PointerPathFor(TopmostMissing(access.real));
  return ::access(pointer.c_str(), F_OK) == 0 &&
         fetched_.insert(pointer).second;
}

// Making a file fails if its directory is missing, which is then an input.
void Recorder::RecordParent(const Tracee& tracee, const Access& failed) {
  Access parent{
      .op = Op::kStat,
      .path = std::string(ParentOf(failed.real)),
      .flags = failed.flags & (Access::kRelative | Access::kAsksToWrite),
      .base = failed.base,
      .sequence = next_sequence_++};
  resolver_.Resolve(tracee.id(), Links::kFollow, parent);
  parent.waypoints = failed.waypoints;
  parent.flags |= Access::kResolved;
  if (Prepare(parent)) recorded_.push_back(std::move(parent));
}

void Recorder::Abandon(pid_t id) {
  if (unfinished_.erase(id) > 0)
    NoteUnseen("a process was killed while it changed a file");
}

void Recorder::Report(Access access) {
  access.sequence = next_sequence_++;
  if (access.changes() && !access.has(Access::kFailed))
    written_.insert(access.real);
  if (access.changes() || Prepare(access))
    recorded_.push_back(std::move(access));
}

void Recorder::NoteUnseen(std::string what) {
  Access access{.op = Op::kUnseen,
                .detail = std::move(what),
                .sequence = next_sequence_++};
  if (Prepare(access)) recorded_.push_back(std::move(access));
}

bool Recorder::Prepare(Access& look) {
  if (IsKernels(look)) {
    if (NameOf(look.real) != "environ" || look.op != Op::kRead) return false;
    look = {.op = Op::kEnvironment, .sequence = look.sequence};
  }
  // A look that finds something else than the last one is news. But directories
  // and the command's own files change all the time.
  const bool own = written_.contains(look.real);
  const Stamp& stamp = look.before;
  const bool steady = stamp.is_file() && !own;
  if (!seen_
           .insert(absl::StrCat(
               static_cast<int>(look.op), look.flags, look.path, "\n",
               look.real, "\n", look.detail, own ? 0 : stamp.inode, " ",
               steady ? stamp.modified_nanos : 0, " ", look.waypoints.size()))
           .second) {
    return false;
  }
  if (look.op == Op::kList) {
    const absl::StatusOr<std::string> listing = ReadListing(look.real);
    look.detail = listing.value_or("");
    if (!listing.ok() && !absl::IsNotFound(listing.status())) {
      look = {.op = Op::kUnseen,
              .detail = std::string(listing.status().message()),
              .sequence = look.sequence};
    }
  }
  if (steady) {
    // Its stamp is all that will show a change during the run, so always wait.
    Stamp worth_any_wait = stamp;
    worth_any_wait.size_bytes = std::numeric_limits<uint32_t>::max();
    Settle(worth_any_wait);
  }
  return true;
}

}  // namespace hasrun
