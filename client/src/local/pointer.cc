#include "client/src/local/pointer.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/src/base/paths.h"
#include "common/files.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

constexpr absl::string_view kFirstLine = "hasrun pointer 1";
// In the order of Output::Kind.
constexpr std::array<absl::string_view, 3> kPointedKinds = {
    "file", "executable", "tree"};
constexpr size_t kLargestPointerBytes = 16 * limits::kKiB;

}  // namespace

std::string Pointer::Encode() const {
  return absl::StrCat(
      kFirstLine, "\nkind ", kPointedKinds[static_cast<size_t>(kind)],
      "\ndigest ", digest.ToString(), "\nstep ", step.ToString(), "\nsummary ",
      Printable(summary.substr(0, limits::kProvenanceTextBytes)), "\n",
      uri.empty()
          ? ""
          : absl::StrCat("object \"", absl::Utf8SafeCEscape(uri), "\"\n"));
}

Output Pointer::ToOutput(std::string name) const {
  Output output{std::move(name), kind, digest};
  if (!uri.empty()) output.outside = {uri};
  return output;
}

absl::StatusOr<Pointer> Pointer::Decode(absl::string_view text) {
  if (!absl::ConsumePrefix(&text, kFirstLine) || text.empty() ||
      !absl::ascii_isspace(text[0])) {
    return InvalidArgument("it is no pointer");
  }
  std::map<absl::string_view, absl::string_view> lines;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    lines.insert(std::pair<absl::string_view, absl::string_view>(absl::StrSplit(
        absl::StripAsciiWhitespace(line), absl::MaxSplits(' ', 1))));
  }
  const auto* kind =
      std::find(kPointedKinds.begin(), kPointedKinds.end(), lines["kind"]);
  if (kind == kPointedKinds.end())
    return InvalidArgument("the pointer is of an unknown kind");
  Pointer pointer{static_cast<Output::Kind>(kind - kPointedKinds.begin())};
  ASSIGN_OR_RETURN(pointer.digest, Digest::Parse(lines["digest"]));
  ASSIGN_OR_RETURN(pointer.step, Hash::Parse(lines["step"]));
  pointer.summary = std::string(lines["summary"]);
  const absl::string_view quoted = lines["object"];
  if (!absl::CUnescape(absl::StripSuffix(absl::StripPrefix(quoted, "\""), "\""),
                       &pointer.uri)) {
    return InvalidArgument("the pointer's object is malformed");
  }
  return pointer;
}

std::string PointerPathFor(absl::string_view path) {
  return absl::StrCat(path, kPointerSuffix);
}

std::optional<absl::string_view> PointedName(absl::string_view name) {
  if (!absl::ConsumeSuffix(&name, kPointerSuffix) || name.empty() ||
      name == "." || name == "..") {
    return std::nullopt;
  }
  return name;
}

std::optional<Pointer> ReadPointer(const std::string& pointer_path) {
  struct stat status;
  if (lstat(pointer_path.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
    return std::nullopt;
  absl::StatusOr<Pointer> pointer = Pointer::Decode(
      ReadFile(pointer_path, kLargestPointerBytes).value_or(""));
  return pointer.ok() ? std::optional(*std::move(pointer)) : std::nullopt;
}

void DropPointer(absl::string_view path) {
  const std::string pointer_path = PointerPathFor(path);
  if (ReadPointer(pointer_path)) unlink(pointer_path.c_str());
}

std::string TopmostMissing(std::string path) {
  const auto exists = [](absl::string_view above) {
    return access(std::string(above).c_str(), F_OK) == 0;
  };
  std::vector<absl::string_view> way = {path};
  while (ParentOf(way.back()).size() > 1) way.push_back(ParentOf(way.back()));
  if (way.size() == 1 || exists(way[1])) return path;
  // Each look costs as much as the path is deep.
  return std::string(*std::prev(
      std::partition_point(way.begin() + 2, way.end(), std::not_fn(exists))));
}

}  // namespace hasrun
