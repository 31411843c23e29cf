#include "common/text.h"

#include <array>
#include <bit>
#include <cstddef>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace hasrun {
namespace {

struct Character {
  char32_t code = 0;
  // 0 if the bytes aren't UTF-8.
  size_t size_bytes = 0;
};

Character FirstCharacter(absl::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  const auto size = static_cast<size_t>(std::countl_one(lead));
  if (size == 0) return {lead, 1};
  if (size == 1 || size > 4 || size > bytes.size()) return {};
  char32_t code = lead & (0x7FU >> size);
  for (size_t i = 1; i < size; ++i) {
    const auto next = static_cast<unsigned char>(bytes[i]);
    if (std::countl_one(next) != 1) return {};
    code = code << 6 | (next & 0x3FU);
  }
  constexpr std::array<char32_t, 5> kSmallest = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  if (code < kSmallest[size] || code > 0x10FFFF || surrogate) return {};
  return {code, size};
}

bool IsControl(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code <= 0x9F) ||
         (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string Escape(absl::string_view bytes, bool (*must_escape)(char32_t)) {
  std::string text;
  while (!bytes.empty()) {
    const Character first = FirstCharacter(bytes);
    const bool valid = first.size_bytes > 0;
    const absl::string_view piece =
        bytes.substr(0, valid ? first.size_bytes : 1);
    if (valid && !must_escape(first.code)) {
      text.append(piece.data(), piece.size());
    } else {
      text += absl::CHexEscape(piece);
    }
    bytes.remove_prefix(piece.size());
  }
  return text;
}

}  // namespace

std::string Printable(absl::string_view bytes) {
  return Escape(bytes, IsControl);
}

std::string Quote(absl::string_view bytes) {
  constexpr size_t kEndBytes = 200;
  if (bytes.size() <= 2 * kEndBytes) {
    return absl::StrCat("'", Printable(bytes), "'");
  }
  return absl::StrCat("'", Printable(bytes.substr(0, kEndBytes)), "...",
                      Printable(bytes.substr(bytes.size() - kEndBytes)), "'");
}

std::string ValidUtf8(absl::string_view bytes) {
  return Escape(bytes, [](char32_t) { return false; });
}

}  // namespace hasrun
