#include "tests/fuzz/parsers.h"

#include <google/protobuf/empty.pb.h>
#include <google/protobuf/unknown_field_set.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/agent/frame.h"
#include "client/agent/message.h"
#include "client/src/local/pointer.h"
#include "client/src/observe/watch_list.h"
#include "common/files.h"
#include "common/join_string.h"
#include "common/s3_object.h"
#include "common/status.h"
#include "common/text.h"
#include "common/tree.h"
#include "common/units.h"
#include "hasrun/recipe.h"
#include "server/blobs/packed_format.h"
#include "server/rpc/payload.h"
#include "server/rpc/resource_name.h"

namespace hasrun {
namespace {

constexpr absl::string_view kSameAgain = "it encodes to what was decoded";

absl::Status Promise(bool kept, absl::string_view promise) {
  return kept ? absl::OkStatus() : absl::InternalError(promise);
}

absl::Status TryRecipe(absl::string_view bytes) {
  ASSIGN_OR_RETURN(const Recipe recipe, Recipe::Decode(bytes));
  return Promise(recipe.Encode() == bytes, kSameAgain);
}

absl::Status TryTree(absl::string_view bytes) {
  ASSIGN_OR_RETURN(const Tree tree, Tree::Decode(bytes));
  std::map<std::string, TreeNode::Kind> seen;
  for (const TreeNode& node : tree.nodes()) {
    std::string path;
    for (const absl::string_view name : absl::StrSplit(node.path, '/')) {
      const auto parent = seen.find(path);
      RETURN_IF_ERROR(Promise(
          !name.empty() && name != "." && name != ".." &&
              (path.empty() || (parent != seen.end() &&
                                parent->second == TreeNode::Kind::kDirectory)),
          "a path leads only through the tree's own directories"));
      absl::StrAppend(&path, "/", name);
    }
    RETURN_IF_ERROR(
        Promise(seen.emplace(path, node.kind).second, "no path comes twice"));
  }
  return Promise(tree.Encode() == bytes, kSameAgain);
}

absl::Status TryWatchList(absl::string_view bytes) {
  ASSIGN_OR_RETURN(const WatchList list, DecodeWatchList(bytes));
  return Promise(EncodeWatchList(list) == bytes, kSameAgain);
}

absl::Status TryPointer(absl::string_view bytes) {
  ASSIGN_OR_RETURN(const Pointer pointer, Pointer::Decode(bytes));
  const absl::StatusOr<Pointer> again = Pointer::Decode(pointer.Encode());
  return Promise(again.ok() && again->kind == pointer.kind &&
                     again->digest == pointer.digest &&
                     again->step == pointer.step && again->uri == pointer.uri,
                 kSameAgain);
}

absl::Status TryJoinString(absl::string_view bytes) {
  ASSIGN_OR_RETURN(const JoinString join, JoinString::Parse(bytes));
  const std::string text = join.ToString();
  const absl::StatusOr<JoinString> again = JoinString::Parse(text);
  RETURN_IF_ERROR(Promise(again.ok() && again->ToString() == text, kSameAgain));
  return Promise(Printable(text) == text, "it is fit for a header");
}

absl::Status TryResourceName(absl::string_view bytes) {
  const absl::StatusOr<ResourceName> download = ParseDownloadName(bytes);
  const absl::StatusOr<ResourceName> upload = ParseUploadName(bytes);
  RETURN_IF_ERROR(Promise(!download.ok() || !upload.ok(), "it is of one kind"));
  ASSIGN_OR_RETURN(const ResourceName name, download.ok() ? download : upload);
  const std::string text = absl::StrCat(
      name.instance, name.instance.empty() ? "" : "/",
      upload.ok() ? absl::StrCat("uploads/", name.upload, "/") : "",
      name.zstd ? "compressed-blobs/zstd/" : "blobs/", name.digest.ToString());
  const absl::StatusOr<ResourceName> again =
      upload.ok() ? ParseUploadName(text) : ParseDownloadName(text);
  return Promise(again.ok() && again->instance == name.instance &&
                     again->upload == name.upload &&
                     again->digest == name.digest && again->zstd == name.zstd,
                 kSameAgain);
}

class BytesReader final : public BlobReader {
 public:
  explicit BytesReader(absl::string_view bytes) : bytes_(bytes) {}

  absl::Status Read(uint64_t offset, absl::Span<char> buffer) override {
    RETURN_IF_ERROR(Promise(
        offset <= bytes_.size() && buffer.size() <= bytes_.size() - offset,
        "it reads within the copy"));
    bytes_.copy(buffer.data(), buffer.size(), offset);
    return absl::OkStatus();
  }
  std::string path() const override { return ""; }

 private:
  absl::string_view bytes_;
};

absl::Status TrySegmentTable(absl::string_view bytes) {
  constexpr uint64_t kBlobBytes = 200'000;
  BytesReader copy(bytes);
  ASSIGN_OR_RETURN(const std::vector<Segment> segments,
                   ReadSegmentTable(copy, bytes.size(), kBlobBytes));
  RETURN_IF_ERROR(
      Promise(segments.back().end() == kBlobBytes, "it covers the blob"));
  return Promise(bytes.substr(segments.back().stored_end()) ==
                     EncodeSegmentTable(segments),
                 kSameAgain);
}

// The first byte says in parts of what size the others arrive.
std::vector<absl::string_view> Parts(absl::string_view bytes) {
  if (bytes.size() < 2) return {};
  const int size_bytes = 1 + static_cast<unsigned char>(bytes[0]);
  return absl::StrSplit(bytes.substr(1), absl::ByLength(size_bytes));
}

absl::Status TryUploadMessage(absl::string_view bytes) {
  constexpr DataFields kFields{.plain = 5, .zstd = 7};
  std::vector<grpc::Slice> slices;
  for (const absl::string_view part : Parts(bytes)) {
    // As those from a socket, these aren't kept within the slice itself.
    slices.emplace_back(part.data(), part.size(), grpc::Slice::STATIC_SLICE);
  }
  if (slices.empty()) return InvalidArgument("there is no message");
  grpc::ByteBuffer buffer(slices.data(), slices.size());
  google::protobuf::Empty rest;
  ASSIGN_OR_RETURN(const Payload payload,
                   ParseAroundPayload(buffer, kFields, rest));
  google::protobuf::UnknownFieldSet fields;
  // It takes some overlong numbers that Protocol Buffers doesn't.
  if (!fields.ParseFromString(std::string(bytes.substr(1))))
    return InvalidArgument("passed over");
  std::string data;
  for (int i = 0; i < fields.field_count(); ++i) {
    const google::protobuf::UnknownField& field = fields.field(i);
    if ((field.number() == kFields.plain || field.number() == kFields.zstd) &&
        field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED) {
      data = field.length_delimited();
    }
  }
  return Promise(absl::StrJoin(payload.parts, "") == data,
                 "it finds the data that Protocol Buffers does");
}

absl::Status TryZstdUpload(absl::string_view bytes) {
  constexpr size_t kBlobBytes = 1000;
  Intake intake(kBlobBytes);
  std::string plain;
  std::string frames;
  const auto drain = [&] {
    while (!intake.hungry()) {
      ASSIGN_OR_RETURN(const std::unique_ptr<BlobPiece> piece, intake.Next());
      if (piece == nullptr) continue;
      absl::StrAppend(&plain, piece->plain());
      frames += piece->frames.bytes;
    }
    return Promise(plain.size() <= kBlobBytes, "no more comes than is due");
  };
  for (const absl::string_view part : Parts(bytes)) {
    intake.Push({{part}, true});
    RETURN_IF_ERROR(drain());
  }
  intake.Close();
  RETURN_IF_ERROR(drain());
  RETURN_IF_ERROR(intake.CheckComplete());
  return Promise(
      Decompressor().DecompressAll(frames, kBlobBytes).value_or("") == plain &&
          plain.size() == kBlobBytes,
      "the frames that are kept hold the bytes that are hashed");
}

// Asks for every key as every type.
void ReadEveryWay(const agent::Fields& fields, const agent::Json& object,
                  int depth) {
  fields.AllowOnly({"a", "b"});
  for (const auto& [name, value] : object.items()) {
    const char* key = name.c_str();
    Recipe recipe;
    fields.AddRecipe(key, recipe);
    std::ignore = std::tuple(
        fields.Flag(key), fields.Number(key), fields.Bytes(key),
        fields.Path(key), fields.Paths(key), fields.Named(key),
        fields.Objects(key), fields.DigestAt(key), fields.Digests(key),
        fields.FingerprintAt(key), fields.Choice(key, {"a", "b"}));
    if (value.is_object() && depth < 3) {
      ReadEveryWay(fields.Object(key), value, depth + 1);
    }
  }
}

absl::Status TryAgentFrame(absl::string_view bytes) {
  // A size within the limits is allocated, which would take most of the time.
  for (size_t at = 0; at < 8 && at + 1 < bytes.size(); at += 4) {
    if ((bytes[at] != 0 || bytes[at + 1] != 0) &&
        static_cast<unsigned char>(bytes[at]) <= 0x40) {
      return InvalidArgument("passed over");
    }
  }
  const Descriptor input(memfd_create("frame", MFD_CLOEXEC));
  RETURN_IF_ERROR(WriteAll(input.get(), bytes));
  lseek(input.get(), 0, SEEK_SET);
  ASSIGN_OR_RETURN(const std::optional<agent::Frame> frame,
                   agent::ReadFrame(input.get()));
  if (!frame) return InvalidArgument("there is no frame");
  const auto header = agent::Json::parse(frame->header, nullptr, false);
  if (!header.is_object()) return InvalidArgument("the header is no object");
  absl::Status status;
  ReadEveryWay(agent::Fields(header, frame->data, status), header, 0);
  // Writing JSON throws if text isn't UTF-8.
  agent::Reply reply;
  return Promise(!reply.Text(frame->data).dump().empty(), "it can be sent");
}

// Sizes, durations, digests and addresses, as people type them.
absl::Status TryWord(absl::string_view bytes) {
  const std::string shown = Printable(bytes);
  RETURN_IF_ERROR(
      Promise(Printable(shown) == shown && ValidUtf8(shown) == shown &&
                  shown.find_first_of("\n\r\x1b") == std::string::npos,
              "printable text is one line of UTF-8"));
  if (const auto size = ParseSize(bytes); size.ok()) {
    return Promise(!FormatSize(*size).empty(), "a size can be shown");
  }
  if (const auto duration = ParseDuration(bytes); duration.ok()) {
    return Promise(*duration >= absl::ZeroDuration(), "no time is negative");
  }
  if (const auto address = S3Address::Parse(bytes); address.ok()) {
    return Promise(
        absl::string_view(address->ToString()).substr(0, bytes.size()) == bytes,
        kSameAgain);
  }
  ASSIGN_OR_RETURN(const Digest digest, Digest::Parse(bytes));
  return Promise(Digest::Parse(digest.ToString()).value_or(Digest()) == digest,
                 kSameAgain);
}

}  // namespace

const std::map<std::string, Parser>& Parsers() {
  static const auto* const kParsers = new std::map<std::string, Parser>{
      {"agent_frame", TryAgentFrame},
      {"join_string", TryJoinString},
      {"pointer", TryPointer},
      {"recipe", TryRecipe},
      {"resource_name", TryResourceName},
      {"segment_table", TrySegmentTable},
      {"tree", TryTree},
      {"upload_message", TryUploadMessage},
      {"watch_list", TryWatchList},
      {"word", TryWord},
      {"zstd_upload", TryZstdUpload},
  };
  return *kParsers;
}

absl::Status TryParser(Parser parser, absl::string_view bytes) {
  absl::Status status = parser(bytes);
  RETURN_IF_ERROR(Promise(Printable(status.message()) == status.message(),
                          "a refusal is printable"));
  return status;
}

}  // namespace hasrun

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it.
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size_bytes) {
  static const hasrun::Parser kParser =
      hasrun::Parsers().at(std::getenv("HASRUN_FUZZ_PARSER"));
  const absl::Status status = hasrun::TryParser(kParser, {bytes, size_bytes});
  if (!absl::IsInternal(status)) return 0;
  std::cerr << "It is not true that " << status.message() << '\n';
  std::abort();
}
