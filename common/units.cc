#include "common/units.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

struct Quantity {
  double number = 0;
  std::string unit;
};

template <typename Predicate>
absl::string_view ConsumeWhile(absl::string_view& text, Predicate matches) {
  const auto* end = std::find_if_not(text.begin(), text.end(), matches);
  const absl::string_view taken = text.substr(0, end - text.begin());
  text = absl::StripLeadingAsciiWhitespace(text.substr(taken.size()));
  return taken;
}

std::optional<Quantity> ConsumeQuantity(absl::string_view& text) {
  Quantity quantity;
  const absl::string_view digits = ConsumeWhile(
      text, [](char c) { return absl::ascii_isdigit(c) || c == '.'; });
  if (!absl::SimpleAtod(digits, &quantity.number)) return std::nullopt;
  quantity.unit =
      absl::AsciiStrToLower(ConsumeWhile(text, absl::ascii_isalpha));
  return quantity;
}

std::optional<double> BytesIn(absl::string_view unit) {
  if (unit.empty() || unit == "b" || unit == "bytes") return 1;
  const size_t power = absl::string_view("kmgtp").find(unit[0]);
  if (power == absl::string_view::npos) return std::nullopt;
  const absl::string_view rest = unit.substr(1);
  if (rest == "b") return std::pow(1000, power + 1);
  if (rest.empty() || rest == "i" || rest == "ib") {
    return std::pow(1024, power + 1);
  }
  return std::nullopt;
}

std::optional<absl::Duration> LengthOf(absl::string_view unit) {
  struct Unit {
    absl::string_view names;
    absl::Duration length;
  };
  constexpr std::array<Unit, 7> kUnits = {{
      {"ms", absl::Milliseconds(1)},
      {"s sec secs second seconds", absl::Seconds(1)},
      {"m min mins minute minutes", absl::Minutes(1)},
      {"h hr hrs hour hours", absl::Hours(1)},
      {"d day days", absl::Hours(24)},
      {"w week weeks", absl::Hours(24 * 7)},
      {"y year years", absl::Hours(24 * 365)},
  }};
  for (const Unit& known : kUnits) {
    for (const absl::string_view name : absl::StrSplit(known.names, ' ')) {
      if (name == unit) return known.length;
    }
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<uint64_t> ParseSize(absl::string_view text) {
  absl::string_view rest = absl::StripAsciiWhitespace(text);
  const std::optional<Quantity> quantity = ConsumeQuantity(rest);
  const std::optional<double> unit_bytes =
      quantity ? BytesIn(quantity->unit) : std::nullopt;
  if (!unit_bytes || !rest.empty() ||
      quantity->number * *unit_bytes >= 0x1p63) {
    return InvalidArgument(Quote(text),
                           " is not a size; write one like 500G or 1.5 TiB");
  }
  return static_cast<uint64_t>(quantity->number * *unit_bytes);
}

absl::StatusOr<absl::Duration> ParseDuration(absl::string_view text) {
  absl::string_view rest = absl::StripAsciiWhitespace(text);
  absl::Duration total;
  if (rest == "0") return total;
  do {
    const std::optional<Quantity> quantity = ConsumeQuantity(rest);
    const std::optional<absl::Duration> length =
        quantity ? LengthOf(quantity->unit) : std::nullopt;
    if (!length) {
      return InvalidArgument(
          Quote(text), " is not a duration; write one like 90s, 12h or 30d");
    }
    total += quantity->number * *length;
  } while (!rest.empty());
  return total;
}

std::string FormatSize(uint64_t size_bytes) {
  if (size_bytes < 1024) return absl::StrCat(size_bytes, " B");
  double number = static_cast<double>(size_bytes) / 1024;
  size_t power = 0;
  for (; number >= 1024; number /= 1024) ++power;
  return absl::StrFormat("%.1f %ciB", number, "KMGTPE"[power]);
}

std::string FormatElapsed(absl::Duration duration) {
  const double seconds = absl::ToDoubleSeconds(duration);
  if (seconds < 1) return absl::StrFormat("%.0f ms", seconds * 1000);
  if (seconds < 120) return absl::StrFormat("%.1f s", seconds);
  if (seconds < 7200) return absl::StrFormat("%.1f min", seconds / 60);
  if (seconds < 172800) return absl::StrFormat("%.1f h", seconds / 3600);
  return absl::StrFormat("%.1f days", seconds / 86400);
}

}  // namespace hasrun
