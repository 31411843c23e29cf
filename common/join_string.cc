#include "common/join_string.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/files.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

constexpr absl::string_view kScheme = "hasrun://";
constexpr absl::string_view kNoPin = "ca";
constexpr size_t kSecretRandomBytes = 20;
constexpr size_t kHostBytes = 255;

bool IsAlphanumericOr(absl::string_view others, absl::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains(others, c);
  });
}

bool IsSecret(absl::string_view text) {
  const size_t dash = text.find('-');
  return IsAlphanumericOr("-", text) && dash != absl::string_view::npos &&
         text.size() - dash - 1 == 2 * kSecretRandomBytes;
}

absl::Status CheckHostAndPort(absl::string_view address) {
  const size_t colon = address.rfind(':');
  absl::string_view host = address.substr(0, colon);
  const absl::string_view digits = address.substr(colon + 1);
  const bool bracketed =
      absl::StartsWith(host, "[") && absl::EndsWith(host, "]");
  if (bracketed) host = host.substr(1, host.size() - 2);
  uint32_t port = 0;
  if (colon != absl::string_view::npos && host.size() <= kHostBytes &&
      IsAlphanumericOr(bracketed ? ":." : ".-_", host) && host != "unix" &&
      IsAlphanumericOr("", digits) && absl::SimpleAtoi(digits, &port) &&
      port > 0 && port <= UINT16_MAX) {
    return absl::OkStatus();
  }
  return InvalidArgument(Quote(address),
                         " is not an address; write one like "
                         "cache.example.org:7433");
}

}  // namespace

absl::StatusOr<JoinString> JoinString::Parse(absl::string_view text) {
  // Mail and terminals wrap long lines.
  std::string word(text);
  std::erase_if(word, [](char c) {
    return absl::ascii_isspace(c) || absl::StrContains("\"'`", c);
  });
  const size_t start = word.find(kScheme.data(), 0, kScheme.size());
  if (start == std::string::npos) {
    return InvalidArgument(
        "this is not a join string; give the whole line that 'hasrun admin "
        "token create' printed, which starts with ",
        kScheme);
  }
  using Halves = std::pair<std::string, std::string>;
  const auto [keys, address] = Halves(absl::StrSplit(
      word.substr(start + kScheme.size()), absl::MaxSplits('@', 1)));
  const auto [pin, secret] =
      Halves(absl::StrSplit(keys, absl::MaxSplits(':', 1)));
  JoinString join{.address = address, .secret = secret};
  if (std::string bytes; absl::WebSafeBase64Unescape(pin, &bytes)) {
    if (const auto hash = Hash::FromBytes(bytes); hash.ok()) join.pin = *hash;
  }
  if ((!join.pin && pin != kNoPin) || !IsSecret(secret) ||
      !CheckServerAddress(address).ok()) {
    return InvalidArgument(
        "the join string is cut short or altered; copy all of it again");
  }
  return join;
}

std::string JoinString::ToString() const {
  return absl::StrCat(
      kScheme,
      pin ? absl::WebSafeBase64Escape(pin->bytes()) : std::string(kNoPin), ":",
      secret, "@", address);
}

bool JoinString::read_only() const { return secret.starts_with("reader-"); }

std::string NewSecret(absl::string_view role_name) {
  return absl::StrCat(role_name, "-",
                      absl::BytesToHexString(RandomBytes(kSecretRandomBytes)));
}

std::string TokenId(const Hash& secret_hash) {
  return secret_hash.ToString().substr(0, 12);
}

absl::Status CheckServerAddress(absl::string_view address) {
  for (const absl::string_view one : absl::StrSplit(address, ',')) {
    RETURN_IF_ERROR(CheckHostAndPort(one));
  }
  return absl::OkStatus();
}

std::vector<std::string> SplitAddresses(absl::string_view list) {
  std::vector<std::string> addresses;
  for (const absl::string_view part : absl::StrSplit(list, ',')) {
    const absl::string_view word = absl::StripAsciiWhitespace(part);
    if (word.empty()) continue;
    if (!addresses.empty() && addresses.back().starts_with("unix:") &&
        !absl::StrContains(word, ':')) {
      absl::StrAppend(&addresses.back(), ",", part);
    } else {
      addresses.emplace_back(word);
    }
  }
  return addresses;
}

}  // namespace hasrun
