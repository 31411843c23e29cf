#include "client/src/observe/watch_list.h"

#include "absl/strings/match.h"
#include "common/encoding.h"
#include "common/status.h"

namespace hasrun {
namespace {

constexpr absl::string_view kListHeader = "hasrun watch list 1\n";

absl::Status DecodeConditions(absl::string_view bytes, WatchList& list) {
  Decoder decoder(bytes);
  RETURN_IF_ERROR(decoder.ExpectHeader(kListHeader));
  while (!decoder.done()) {
    if (list.size() == kMostConditions) {
      return InvalidArgument("it is past the limit of ", kMostConditions,
                             " conditions");
    }
    ASSIGN_OR_RETURN(const char letter, decoder.ReadByte());
    ASSIGN_OR_RETURN(const absl::string_view name, decoder.ReadString());
    const auto kind = static_cast<Condition::Kind>(letter);
    if (FieldKindOf(kind) == nullptr || absl::StrContains(name, '\0')) {
      return InvalidArgument("it has an unknown condition");
    }
    list.push_back({kind, std::string(name)});
  }
  return absl::OkStatus();
}

}  // namespace

const char* FieldKindOf(Condition::Kind kind) {
  using Kind = Condition::Kind;
  switch (kind) {
    case Kind::kContent:
      return "file";
    case Kind::kSize:
      return "size";
    case Kind::kModified:
      return "mtime";
    case Kind::kWritable:
      return "writable";
    case Kind::kLink:
      return "link";
    case Kind::kListing:
      return "listing";
    case Kind::kReplaced:
      return "replaced";
    case Kind::kAbsent:
      return "absent";
    case Kind::kAbsentOrDone:
      return "creates";
    case Kind::kAbsentOrFilled:
      return "fills";
    case Kind::kProgramPath:
      return "search";
    case Kind::kProgramContent:
      return "program";
    case Kind::kLocation:
      return "location";
    case Kind::kIgnoredPath:
      return "ignore";
    case Kind::kIgnoredVariable:
      return "ignore_env";
    case Kind::kVariable:
      return "getenv";
    case Kind::kDirectory:
      return "directory";
    case Kind::kWholeEnvironment:
      return "environment";
    case Kind::kEmptyInput:
      return "stdin";
    case Kind::kNetworkAllowed:
      return "network";
  }
  return nullptr;
}

std::string EncodeWatchList(const WatchList& list) {
  std::string bytes(kListHeader);
  for (const Condition& condition : list) {
    bytes.push_back(static_cast<char>(condition.kind));
    AppendString(condition.name, bytes);
  }
  return bytes;
}

absl::StatusOr<WatchList> DecodeWatchList(absl::string_view bytes) {
  WatchList list;
  RETURN_IF_ERROR(
      Annotate(DecodeConditions(bytes, list), "malformed watch list"));
  return list;
}

}  // namespace hasrun
