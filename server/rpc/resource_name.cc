#include "server/rpc/resource_name.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/types/span.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

using Segments = absl::Span<const absl::string_view>;

constexpr size_t kNameBytes = 8192;

// Empty if there is none.
absl::string_view Take(Segments& segments) {
  if (segments.empty()) return "";
  const absl::string_view first = segments.front();
  segments.remove_prefix(1);
  return first;
}

// No instance may have one of these as a segment.
bool IsKeyword(absl::string_view segment) {
  return segment == "blobs" || segment == "compressed-blobs" ||
         segment == "uploads";
}

absl::Status ParseBlob(Segments& segments, ResourceName& name) {
  const absl::string_view kind = Take(segments);
  if (kind == "compressed-blobs") {
    const absl::string_view compressor = Take(segments);
    name.zstd = compressor == "zstd";
    if (!name.zstd && compressor != "identity") {
      return InvalidArgument("the only compressor is zstd");
    }
  } else if (kind != "blobs") {
    return InvalidArgument("it names no blob");
  }
  absl::string_view hex = Take(segments);
  if (hex == "sha256") hex = Take(segments);
  const absl::StatusOr<Hash> hash = Hash::Parse(hex);
  if (!hash.ok()) return InvalidArgument("its hash is not a SHA-256");
  const absl::string_view digits = Take(segments);
  uint64_t size_bytes = 0;
  if (!std::ranges::all_of(digits, absl::ascii_isdigit) ||
      !absl::SimpleAtoi(digits, &size_bytes)) {
    return InvalidArgument("its size is not a number of bytes");
  }
  ASSIGN_OR_RETURN(name.digest, Digest::Create(*hash, size_bytes));
  return absl::OkStatus();
}

absl::Status ParseDownload(Segments segments, ResourceName& name) {
  RETURN_IF_ERROR(ParseBlob(segments, name));
  return segments.empty() ? absl::OkStatus()
                          : InvalidArgument("something follows the size");
}

absl::Status ParseUpload(Segments segments, ResourceName& name) {
  if (Take(segments) == "uploads") name.upload = std::string(Take(segments));
  if (name.upload.empty()) return InvalidArgument("it names no upload");
  return ParseBlob(segments, name);
}

absl::StatusOr<ResourceName> Parse(absl::string_view text,
                                   absl::Status (*parse)(Segments,
                                                         ResourceName&),
                                   absl::string_view form) {
  if (text.size() > kNameBytes) {
    return InvalidArgument("a resource name is past the limit of ", kNameBytes,
                           " bytes");
  }
  const std::vector<absl::string_view> all = absl::StrSplit(text, '/');
  const auto keyword = std::ranges::find_if(all, IsKeyword);
  ResourceName name{.instance = absl::StrJoin(all.begin(), keyword, "/")};
  const absl::Status status =
      parse(Segments(all).subspan(keyword - all.begin()), name);
  if (status.ok()) return name;
  return InvalidArgument("the resource name ", Quote(text),
                         " is wrong: ", status.message(), "; write ", form);
}

}  // namespace

absl::StatusOr<ResourceName> ParseDownloadName(absl::string_view name) {
  return Parse(name, ParseDownload, "[INSTANCE/]blobs/HASH/SIZE");
}

absl::StatusOr<ResourceName> ParseUploadName(absl::string_view name) {
  return Parse(name, ParseUpload, "[INSTANCE/]uploads/UUID/blobs/HASH/SIZE");
}

}  // namespace hasrun
