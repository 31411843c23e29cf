#include "server/cache/blobs.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "common/parallel.h"
#include "common/status.h"
#include "server/log/log.h"

namespace hasrun {
namespace {

class MemoryReader final : public BlobReader {
 public:
  explicit MemoryReader(std::string bytes) : bytes_(std::move(bytes)) {}

  absl::Status Read(uint64_t offset, absl::Span<char> buffer) override {
    bytes_.copy(buffer.data(), buffer.size(), offset);
    return absl::OkStatus();
  }
  std::string path() const override { return ""; }

 private:
  std::string bytes_;
};

absl::Status SmallBlobLost() {
  return absl::DataLossError("its bytes in the index are gone or cut short");
}

absl::StatusOr<std::unique_ptr<CopyReader>> ReaderOf(std::string bytes) {
  const size_t size_bytes = bytes.size();
  return CopyReader::Open(std::make_unique<MemoryReader>(std::move(bytes)),
                          size_bytes, 0);
}

absl::Status Ignore(absl::string_view /*bytes*/) { return absl::OkStatus(); }

}  // namespace

absl::Status CheckDigest(const Digest& claimed, const Digest& actual) {
  if (claimed == actual) return absl::OkStatus();
  return InvalidArgument("the bytes sent as ", claimed.ToString(),
                         " have the digest ", actual.ToString(),
                         "; nothing was kept");
}

absl::Status Verify(absl::Span<const ClaimedBlob> blobs) {
  for (const ClaimedBlob& blob : blobs) {
    RETURN_IF_ERROR(CheckDigest(blob.digest, Digest::Of(blob.bytes)));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<uint32_t>> Blobs::FindMissing(
    const Scope& scope, absl::Span<const Digest> digests,
    Durability durability) {
  ASSIGN_OR_RETURN(
      std::vector<uint32_t> missing,
      storage_.index.HoldBlobs(scope, digests, storage_.NewHold(), durability));
  std::erase_if(missing, [&](uint32_t i) { return digests[i].empty(); });
  uint64_t present_bytes = 0;
  for (const Digest& digest : digests) present_bytes += digest.size_bytes();
  for (const uint32_t i : missing) present_bytes -= digests[i].size_bytes();
  storage_.counters.bytes_avoided += present_bytes;
  return missing;
}

absl::StatusOr<std::vector<uint32_t>> Blobs::HoldForPointers(
    const Scope& scope, absl::Span<const Digest> digests) {
  return storage_.index.HoldBlobs(scope, digests,
                                  storage_.HoldFor(storage_.options.lazy_hold),
                                  Durability::kDeferred);
}

absl::Status Blobs::Write(const Scope& scope,
                          absl::Span<const ClaimedBlob> blobs,
                          Durability durability, Link link) {
  std::vector<NewBlob> small;
  std::vector<std::unique_ptr<Copies::Pending>> files;
  uint64_t size_bytes = 0;
  for (const ClaimedBlob& blob : blobs) size_bytes += blob.bytes.size();
  if (size_bytes == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(
      const auto room,
      space_.Reserve(scope.home, size_bytes + RowBytes(blobs.size())));
  for (const ClaimedBlob& blob : blobs) {
    if (blob.digest.empty()) continue;
    if (IsSmall(blob.digest)) {
      small.push_back({blob.digest, blob.bytes});
      continue;
    }
    ASSIGN_OR_RETURN(files.emplace_back(), copies_.Create(blob.digest, link));
    for (size_t at = 0; at < blob.bytes.size(); at += limits::kChunkBytes) {
      RETURN_IF_ERROR(files.back()->writer().Append(
          blob.bytes.substr(at, limits::kChunkBytes)));
    }
  }
  RETURN_IF_ERROR(copies_.Add(scope.home, absl::MakeSpan(files),
                              std::move(small), durability));
  storage_.counters.bytes_received += size_bytes;
  return absl::OkStatus();
}

absl::Status Blobs::Notice(const StoredBlob& blob, const absl::Status& status) {
  if (!absl::IsDataLoss(status)) return status;
  if (storage_.blob_store.in_bucket()) {
    // An object doesn't wait for the readers of another daemon.
    ASSIGN_OR_RETURN(const auto current,
                     storage_.index.FindBlobs({}, {blob.digest}));
    if (current[0] != blob) {
      return absl::UnavailableError(
          "the blob was replaced or evicted while it was read; try again");
    }
  }
  const absl::Status withdrawn =
      copies_.Withdraw(blob, status.message()).status();
  if (!withdrawn.ok()) Log(Severity::kError, withdrawn.message());
  return absl::DataLossError(absl::StrCat("the stored blob ",
                                          blob.digest.ToString(),
                                          " is damaged; run its step again"));
}

absl::StatusOr<std::unique_ptr<CopyReader>> Blobs::OpenCopy(
    const StoredBlob& blob, Copies::From from) {
  if (blob.store == StoredBlob::Store::kBlobStore)
    return copies_.Open(blob, from);
  ASSIGN_OR_RETURN(auto contents, storage_.index.ReadSmallBlobs({&blob, 1}));
  if (contents[0].size() != blob.digest.size_bytes()) return SmallBlobLost();
  return ReaderOf(std::move(contents[0]));
}

absl::StatusOr<std::unique_ptr<CopyReader>> Blobs::Open(const Scope& scope,
                                                        const Digest& digest) {
  if (digest.empty()) return ReaderOf("");
  std::optional<StoredBlob> tried;
  absl::Status failure;
  // A copy may be evicted, or replaced by a new upload, just as it is opened.
  while (true) {
    ASSIGN_OR_RETURN(const auto found,
                     storage_.index.FindBlobs(scope.readable, {&digest, 1}));
    if (!found[0]) {
      return absl::NotFoundError(
          absl::StrCat("the namespace has no blob ", digest.ToString()));
    }
    if (found[0] == tried) return Notice(*tried, failure);
    tried = found[0];
    auto reader = OpenCopy(*tried, Copies::From::kAnyCache);
    if (reader.ok()) {
      (*reader)->set_watcher([this, blob = *tried](const absl::Status& status) {
        return Notice(blob, status);
      });
      return reader;
    }
    failure = reader.status();
    if (!absl::IsDataLoss(failure)) return failure;
  }
}

absl::Status Blobs::ReadStored(
    const Scope& scope, absl::Span<const std::optional<StoredBlob>> found,
    absl::Span<const size_t> positions, Contents& contents) {
  const auto in_index = [&](size_t i) {
    return found[i]->store == StoredBlob::Store::kIndex;
  };
  std::vector<StoredBlob> small;
  for (const size_t i : positions) {
    if (in_index(i)) small.push_back(*found[i]);
  }
  ASSIGN_OR_RETURN(auto small_bytes, storage_.index.ReadSmallBlobs(small));
  auto next_small = small_bytes.begin();
  std::vector<size_t> unread;
  for (const size_t i : positions) {
    contents[i] = in_index(i) ? std::move(*next_small++) : "";
    if (contents[i]->size() != found[i]->digest.size_bytes())
      unread.push_back(i);
  }
  return ParallelFor(unread.size(), copies_.at_once(), [&](size_t turn) {
    const Digest& digest = found[unread[turn]]->digest;
    std::optional<std::string>& bytes = contents[unread[turn]];
    bytes->resize(digest.size_bytes());
    const auto reader = Open(scope, digest);
    absl::Status status = reader.ok()
                              ? (*reader)->Read(0, absl::MakeSpan(*bytes))
                              : reader.status();
    if (!absl::IsNotFound(status) && !absl::IsDataLoss(status)) return status;
    bytes.reset();
    return absl::OkStatus();
  });
}

absl::StatusOr<Blobs::Contents> Blobs::ReadAll(const Scope& scope,
                                               absl::Span<const Digest> digests,
                                               bool verify) {
  ASSIGN_OR_RETURN(const auto found,
                   storage_.index.FindBlobs(scope.readable, digests));
  Contents contents(digests.size());
  std::vector<size_t> cold;
  for (size_t i = 0; i < digests.size(); ++i) {
    if (digests[i].empty()) {
      contents[i] = "";
    } else if (found[i]) {
      contents[i] = hot_.Find(digests[i]);
      if (!contents[i]) cold.push_back(i);
    }
  }
  RETURN_IF_ERROR(ReadStored(scope, found, cold, contents));

  std::vector<Digest> damaged;
  for (const size_t i : cold) {
    const bool keep = IsSmall(digests[i]) && hot_.WasReadBefore(digests[i]);
    if (!contents[i] || (!keep && !verify)) continue;
    if (Digest::Of(*contents[i]) != digests[i]) {
      contents[i].reset();
      damaged.push_back(digests[i]);
    } else if (keep) {
      hot_.Keep(digests[i], *contents[i]);
    }
  }
  if (!damaged.empty()) RETURN_IF_ERROR(Recheck(scope, damaged).status());
  return contents;
}

absl::StatusOr<Blobs::Contents> Blobs::Read(const Scope& scope,
                                            absl::Span<const Digest> digests) {
  return ReadAll(scope, digests, /*verify=*/false);
}

absl::StatusOr<Blobs::Contents> Blobs::ReadAllVerified(
    const Scope& scope, absl::Span<const Digest> digests) {
  return ReadAll(scope, digests, /*verify=*/true);
}

absl::StatusOr<std::optional<std::string>> Blobs::ReadVerified(
    const Scope& scope, const Digest& digest) {
  ASSIGN_OR_RETURN(auto contents, ReadAllVerified(scope, {&digest, 1}));
  return std::move(contents[0]);
}

absl::Status Blobs::ReadThrough(const StoredBlob& blob) {
  ASSIGN_OR_RETURN(const auto reader, OpenCopy(blob));
  return reader->ReadVerified(blob.digest, Ignore);
}

absl::Status Blobs::ReadThrough(const StoredBlob& blob, CopyReader::Take take) {
  ASSIGN_OR_RETURN(const auto reader, OpenCopy(blob));
  if (blob.packed_bytes == 0) return reader->ReadVerified(blob.digest, take);
  // `take` hears from us meanwhile, so that it can call the reading off.
  RETURN_IF_ERROR(reader->ReadVerified(
      blob.digest, [&](absl::string_view /*plain*/) { return take(""); }));
  std::string chunk;
  for (uint64_t offset = 0; offset < blob.packed_bytes;
       offset += chunk.size()) {
    chunk.resize(std::min(limits::kChunkBytes, blob.packed_bytes - offset));
    RETURN_IF_ERROR(reader->ReadStored(offset, absl::MakeSpan(chunk)));
    RETURN_IF_ERROR(take(chunk));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<uint32_t>> Blobs::Recheck(
    const Scope& scope, absl::Span<const Digest> digests) {
  ASSIGN_OR_RETURN(auto found,
                   storage_.index.FindBlobs(scope.readable, digests));
  absl::flat_hash_set<Digest> seen;
  for (const auto& blob : found) {
    if (!blob || !seen.insert(blob->digest).second) continue;
    const absl::Status status = ReadThrough(*blob);
    RETURN_IF_ERROR(absl::IsDataLoss(status)
                        ? copies_.Withdraw(*blob, status.message()).status()
                        : status);
  }
  ASSIGN_OR_RETURN(found, storage_.index.FindBlobs(scope.readable, digests));
  std::vector<uint32_t> missing;
  for (uint32_t i = 0; i < digests.size(); ++i) {
    if (!found[i] && !digests[i].empty()) missing.push_back(i);
  }
  return missing;
}

}  // namespace hasrun
