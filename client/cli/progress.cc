#include "client/cli/progress.h"

#include <unistd.h>

#include <array>

#include "absl/strings/str_cat.h"
#include "client/src/base/process.h"
#include "common/units.h"

namespace hasrun::cli {

Progress::Progress(const Activity& activity) : activity_(activity) {
  if (isatty(STDERR_FILENO) != 0) thread_ = std::thread([this] { Watch(); });
}

Progress::~Progress() {
  {
    const absl::MutexLock lock(&mu_);
    stopping_ = true;
  }
  if (thread_.joinable()) thread_.join();
  Erase();
}

void Progress::Erase() {
  const absl::MutexLock lock(&mu_);
  busy_ticks_ = 0;
  Draw("");
}

void Progress::Watch() {
  constexpr absl::Duration kTick = absl::Milliseconds(250);
  constexpr std::array kVerbs = {"hashed", "uploaded", "downloaded"};
  std::array<uint64_t, 3> before = {};
  const absl::MutexLock lock(&mu_);
  while (!mu_.AwaitWithTimeout(absl::Condition(&stopping_), kTick)) {
    const std::array<uint64_t, 3> now = {activity_.bytes_hashed,
                                         activity_.bytes_uploaded,
                                         activity_.bytes_downloaded};
    std::string line;
    for (size_t i = 0; i < now.size(); ++i) {
      if (now[i] == before[i]) continue;
      const double rate = static_cast<double>(now[i] - before[i]) /
                          absl::ToDoubleSeconds(kTick);
      line = absl::StrCat("hasrun: ", kVerbs[i], " ", FormatSize(now[i]), " (",
                          FormatSize(static_cast<uint64_t>(rate)), "/s)");
    }
    before = now;
    busy_ticks_ = line.empty() ? 0 : busy_ticks_ + 1;
    Draw(busy_ticks_ >= 2 ? line : "");
  }
}

void Progress::Draw(const std::string& line) {
  if (!drawn_ && line.empty()) return;
  drawn_ = !line.empty();
  WriteToCaller(STDERR_FILENO, "\r\x1b[K" + line).IgnoreError();
}

}  // namespace hasrun::cli
