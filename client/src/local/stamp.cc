#include "client/src/local/stamp.h"

#include <algorithm>
#include <ctime>

#include "absl/time/clock.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

constexpr int64_t kSecond = 1'000'000'000;

int64_t Nanos(const timespec& time) {
  // Files may carry any date, and those past 2262 don't fit.
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * kSecond +
                              time.tv_nsec);
}

}  // namespace

Stamp Stamp::From(const struct stat& status) {
  return {status.st_dev,
          status.st_ino,
          static_cast<uint64_t>(status.st_size),
          status.st_mode,
          Nanos(status.st_mtim),
          Nanos(status.st_ctim)};
}

absl::StatusOr<Stamp> StampOf(const std::string& path, Links links) {
  struct stat status;
  if ((links == Links::kFollow ? stat : lstat)(path.c_str(), &status) == 0) {
    return Stamp::From(status);
  }
  if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP) return Stamp();
  return ERRNO_ERROR("examining ", Quote(path));
}

absl::StatusOr<Stamp> StampOf(int fd) {
  struct stat status;
  if (fstat(fd, &status) != 0) return ERRNO_ERROR("examining a file");
  return Stamp::From(status);
}

int64_t FileClockNanos() {
  timespec now;
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return Nanos(now);
}

bool Settle(const Stamp& stamp) {
  // Some file systems count in seconds, and FAT in pairs of them.
  const int64_t tick_end =
      stamp.changed_nanos +
      (stamp.changed_nanos % kSecond == 0 ? 2 * kSecond : 0);
  // The longest tick, plus a nanosecond a byte: about what hashing takes.
  const auto worth_waiting = static_cast<int64_t>(
      std::min<uint64_t>(kSecond / 50 + stamp.size_bytes, 3 * kSecond));
  if (tick_end - FileClockNanos() > worth_waiting) return false;
  while (FileClockNanos() <= tick_end) absl::SleepFor(absl::Microseconds(200));
  return true;
}

}  // namespace hasrun
