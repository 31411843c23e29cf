#include "client/cli/printing.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/src/base/process.h"
#include "common/text.h"
#include "common/units.h"

namespace hasrun::cli {

void PrintLine(absl::string_view line) {
  std::fwrite(line.data(), 1, line.size(), stdout);
  std::fputc('\n', stdout);
}

void PrintTable(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const std::vector<std::string>& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i + 1 < row.size(); ++i) {
      widths[i] = std::max(widths[i], row[i].size());
    }
  }
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      line += row[i];
      if (i + 1 < row.size()) line.append(widths[i] - row[i].size() + 2, ' ');
    }
    PrintLine(absl::StripTrailingAsciiWhitespace(line));
  }
}

void Tell(absl::string_view message) {
  WriteToCaller(STDERR_FILENO,
                absl::StrCat("hasrun: ", Printable(message), "\n"))
      .IgnoreError();
}

std::string ShortName(const Hash& fingerprint) {
  return fingerprint.ToString().substr(0, 12);
}

std::string Shorten(const std::string& text) {
  constexpr size_t kWidth = 70;
  return text.size() <= kWidth ? Printable(text)
                               : Printable(text.substr(0, kWidth)) + "...";
}

std::string FormatAge(absl::Time time) {
  const absl::Duration age = absl::Now() - time;
  return age < absl::Seconds(1) ? "just now" : FormatElapsed(age) + " ago";
}

std::string FormatInstant(absl::Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", time, absl::UTCTimeZone());
}

std::string FormatMaker(const Provenance& provenance) {
  return Printable(absl::StrCat(provenance.user, "@", provenance.host));
}

}  // namespace hasrun::cli
