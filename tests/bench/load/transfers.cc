// One large blob, up and down. Making and hashing it isn't timed, nor is
// compressing it, so that the figures are the server's.
#include <grpcpp/generic/generic_stub.h>
#include <zstd.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "common/files.h"
#include "common/hasher.h"
#include "common/limits.h"
#include "google/bytestream/bytestream.pb.h"
#include "tests/bench/load/workloads.h"

namespace hasrun::load {
namespace {

// Far longer than zstd looks back, so that repeating it makes nothing easier.
constexpr size_t kPatternBytes = 32 * limits::kMiB;

// A stream whose calls block.
class Stream {
 public:
  Stream(const Target& target, const char* method) {
    target.Prepare(context_);
    call_ =
        grpc::GenericStub(target.channel())
            .PrepareCall(&context_,
                         absl::StrCat("/google.bytestream.ByteStream/", method),
                         &queue_);
    call_->StartCall(this);
    Await();
  }

  void Write(const grpc::ByteBuffer& message, bool last) {
    call_->Write(
        message,
        last ? grpc::WriteOptions().set_last_message() : grpc::WriteOptions(),
        this);
    Await();
  }

  void ReadAll(absl::FunctionRef<void(const grpc::ByteBuffer&)> take) {
    grpc::ByteBuffer message;
    for (call_->Read(&message, this); Await(); call_->Read(&message, this)) {
      take(message);
    }
    grpc::Status status;
    call_->Finish(&status, this);
    Await();
    Must(FromGrpc(status));
  }

 private:
  bool Await() {
    void* tag = nullptr;
    bool ok = false;
    return queue_.Next(&tag, &ok) && ok;
  }

  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call_;
};

// What goes over the wire for a blob that is a fresh head and then a pattern,
// over and over.
struct Payload {
  std::string resource;
  uint64_t plain_bytes = 0;
  std::string head;
  std::string pattern;
  uint64_t repeats = 0;
};

Payload Plain(const Target& target, std::string pattern) {
  Payload payload{.head = absl::BytesToHexString(RandomBytes(16)) + "\n",
                  .pattern = std::move(pattern),
                  .repeats = target.options().transfer_bytes / kPatternBytes};
  Hasher hasher;
  hasher.Update(payload.head);
  for (uint64_t i = 0; i < payload.repeats; ++i) hasher.Update(payload.pattern);
  const Digest digest = hasher.Finish();
  payload.resource = digest.ToString();
  payload.plain_bytes = digest.size_bytes();
  return payload;
}

void Upload(const Target& target, const Payload& payload) {
  Stream stream(target, "Write");
  google::bytestream::WriteRequest request;
  request.set_resource_name("uploads/00000000-0000-4000-8000-000000000000/" +
                            payload.resource);
  const auto send = [&](absl::string_view bytes, bool last) {
    request.set_finish_write(last);
    request.mutable_data()->assign(bytes.data(), bytes.size());
    const grpc::Slice encoded(request.ByteSizeLong());
    request.SerializeWithCachedSizesToArray(
        const_cast<uint8_t*>(encoded.begin()));
    stream.Write({&encoded, 1}, last);
    request.set_write_offset(request.write_offset() + std::ssize(bytes));
  };
  send(payload.head, false);
  for (uint64_t left = payload.repeats; left-- > 0;) {
    for (absl::string_view rest = payload.pattern; !rest.empty();) {
      const absl::string_view piece = rest.substr(0, limits::kChunkBytes);
      rest.remove_prefix(piece.size());
      send(piece, left == 0 && rest.empty());
    }
  }
  stream.ReadAll([](const grpc::ByteBuffer&) {});
}

void Download(const Target& target, const Payload& payload,
              absl::FunctionRef<void(const grpc::ByteBuffer&)> take) {
  Stream stream(target, "Read");
  google::bytestream::ReadRequest request;
  request.set_resource_name(payload.resource);
  const grpc::Slice encoded(request.SerializeAsString());
  stream.Write({&encoded, 1}, true);
  stream.ReadAll(take);
}

void ReadFilesSince(std::filesystem::file_time_type start,
                    const std::string& directory) {
  for (const auto& file :
       std::filesystem::recursive_directory_iterator(directory)) {
    if (!file.is_regular_file() || file.last_write_time() < start) continue;
    std::string chunk(limits::kChunkBytes, '\0');
    for (std::ifstream in(file.path()); in;)
      in.read(chunk.data(), std::ssize(chunk));
  }
}

Json Transfer(const Target& target, const Payload& payload,
              absl::FunctionRef<void(const grpc::ByteBuffer&)> take) {
  Json figures;
  const auto start = std::filesystem::file_time_type::clock::now();
  figures["up"] = target.Measure([&] {
    Upload(target, payload);
    return payload.plain_bytes;
  });
  // Not every server leaves an upload in the page cache.
  figures["first_down"] = target.Measure([&] {
    Download(target, payload, [](const grpc::ByteBuffer&) {});
    return payload.plain_bytes;
  });
  if (!target.options().directory.empty()) {
    ReadFilesSince(start, target.options().directory);
  }
  figures["down"] = target.Measure([&] {
    Download(target, payload, take);
    return payload.plain_bytes;
  });
  return figures;
}

std::string Csv() {
  std::mt19937_64 random;
  constexpr std::array kFilters = {"PASS", "PASS", "PASS", "LowQual"};
  std::string text;
  for (uint64_t position = 0; text.size() < kPatternBytes;) {
    position += random() % 300;
    absl::StrAppendFormat(&text, "sample_%03d,chr%d,%d,%c,%c,%d.%d,%s\n",
                          random() % 200, position / 10'000'000 + 1, position,
                          "ACGT"[random() % 4], "ACGT"[random() % 4],
                          random() % 60, random() % 10, kFilters[random() % 4]);
  }
  text.resize(kPatternBytes);
  return text;
}

void Compress(std::string& bytes) {
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), bytes.data(),
                              bytes.size(), 1));
  bytes = std::move(packed);
}

uint64_t PlainBytes(absl::Span<const grpc::ByteBuffer> messages) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(
      ZSTD_createDCtx(), ZSTD_freeDCtx);
  std::string plain(limits::kChunkBytes, '\0');
  uint64_t total = 0;
  for (const grpc::ByteBuffer& message : messages) {
    google::bytestream::ReadResponse response;
    response.ParseFromString(ToString(message));
    ZSTD_inBuffer in{response.data().data(), response.data().size()};
    for (bool full = true; full || in.pos < in.size;) {
      ZSTD_outBuffer out{plain.data(), plain.size()};
      Require(!ZSTD_isError(ZSTD_decompressStream(context.get(), &out, &in)),
              "zstd frames");
      total += out.pos;
      full = out.pos == out.size;
    }
  }
  return total;
}

}  // namespace

Json TransferRandom(const Target& target) {
  std::mt19937_64 random;
  std::vector<uint64_t> words(kPatternBytes / 8);
  for (uint64_t& word : words) word = random();
  Payload payload = Plain(
      target, {reinterpret_cast<const char*>(words.data()), kPatternBytes});
  payload.resource.insert(0, "blobs/");
  uint64_t received = 0;
  Json figures = Transfer(target, payload, [&](const grpc::ByteBuffer& piece) {
    received += piece.Length();
  });
  Require(received > payload.plain_bytes, "the whole blob");
  return figures;
}

Json TransferCsvWithZstd(const Target& target) {
  Payload payload = Plain(target, Csv());
  payload.resource.insert(0, "compressed-blobs/zstd/");
  Compress(payload.head);
  Compress(payload.pattern);
  std::vector<grpc::ByteBuffer> received;
  Json figures = Transfer(target, payload, [&](const grpc::ByteBuffer& piece) {
    received.push_back(piece);
  });
  Require(PlainBytes(received) == payload.plain_bytes, "the whole blob");
  return figures;
}

}  // namespace hasrun::load
