#include "client/src/staging/upload.h"

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "client/src/staging/batches.h"
#include "client/src/transport/remote_access.h"
#include "client/src/transport/remote_blobs.h"
#include "common/files.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

using Sources = std::vector<const BlobSource*>;

// Up to this much goes with the entry unasked: it takes less time than asking.
constexpr uint64_t kUnaskedBytes = 32 * limits::kKiB;
constexpr size_t kUnaskedBlobs = 200;

class SourceReader {
 public:
  explicit SourceReader(const BlobSource& source) : source_(source) {}

  absl::Status Fill(uint64_t offset, absl::Span<char> buffer) {
    if (source_.path.empty()) {
      source_.bytes.copy(buffer.data(), buffer.size(), offset);
      return absl::OkStatus();
    }
    if (!file_.valid()) {
      ASSIGN_OR_RETURN(file_, Open(source_.path, O_RDONLY | O_NONBLOCK));
    }
    const absl::StatusOr<size_t> count = ReadAt(file_.get(), offset, buffer);
    RETURN_IF_ERROR(Annotate(count.status(), Quote(source_.path)));
    if (*count == buffer.size()) return absl::OkStatus();
    return absl::AbortedError(absl::StrCat(
        Quote(source_.path), " changed while it was being stored"));
  }

  absl::StatusOr<std::string> ReadAll() {
    std::string bytes(source_.digest.size_bytes(), '\0');
    RETURN_IF_ERROR(Fill(0, absl::MakeSpan(bytes)));
    return bytes;
  }

 private:
  const BlobSource& source_;
  Descriptor file_;
};

Sources Distinct(const std::vector<BlobSource>& blobs) {
  absl::flat_hash_set<Digest> seen = {Digest()};
  seen.reserve(blobs.size());
  Sources sources;
  for (const BlobSource& blob : blobs) {
    if (seen.insert(blob.digest).second) sources.push_back(&blob);
  }
  return sources;
}

std::vector<Digest> DigestsOf(const Sources& sources) {
  std::vector<Digest> digests;
  digests.reserve(sources.size());
  for (const BlobSource* source : sources) digests.push_back(source->digest);
  return digests;
}

bool FitsWithin(const Sources& sources, uint64_t limit_bytes) {
  uint64_t size_bytes = 0;
  for (const BlobSource* source : sources) {
    size_bytes += source->digest.size_bytes();
  }
  return size_bytes <= limit_bytes && sources.size() <= kUnaskedBlobs;
}

absl::StatusOr<Sources> Missing(Connection& connection,
                                const Sources& sources) {
  ASSIGN_OR_RETURN(const std::vector<size_t> positions,
                   FindMissingBlobs(connection, DigestsOf(sources)));
  Sources missing;
  for (const size_t position : positions) missing.push_back(sources[position]);
  return missing;
}

absl::Status Upload(Connection& connection, const Sources& sources) {
  const std::vector<Digest> digests = DigestsOf(sources);
  return TransferInBatches(digests, [&](size_t first, size_t count) {
    if (IsStreamed(digests[first])) {
      // A spool's path means something to this process alone.
      const std::string& path = sources[first]->path;
      if (path.starts_with('/') && !path.starts_with("/proc/") &&
          OfferFile(connection, digests[first], path)) {
        return absl::OkStatus();
      }
      SourceReader reader(*sources[first]);
      return WriteBlob(connection, digests[first],
                       [&](uint64_t offset, absl::Span<char> buffer) {
                         return reader.Fill(offset, buffer);
                       });
    }
    std::vector<std::pair<Digest, std::string>> batch;
    for (size_t i = first; i < first + count; ++i) {
      ASSIGN_OR_RETURN(std::string bytes, SourceReader(*sources[i]).ReadAll());
      batch.emplace_back(digests[i], std::move(bytes));
    }
    return WriteBlobBatch(connection, std::move(batch));
  });
}

}  // namespace

BlobSource BlobSource::Of(std::string bytes) {
  const Digest digest = Digest::Of(bytes);
  return {digest, "", std::move(bytes)};
}

absl::StatusOr<Published> UploadAndPublish(Connection& connection,
                                           const Draft& draft) {
  RETURN_IF_ERROR(CheckWritable(connection));
  const Sources all = Distinct(draft.blobs);
  // Blobs go missing again only if an upload outlasts their hold, or they are
  // found damaged meanwhile.
  for (int attempt = 0; attempt < 3; ++attempt) {
    Sources needed = all;
    if (!FitsWithin(all, kUnaskedBytes)) {
      ASSIGN_OR_RETURN(needed, Missing(connection, all));
    }
    BlobMap with_entry;
    if (FitsWithin(needed, limits::kChunkBytes)) {
      for (const BlobSource* source : needed) {
        ASSIGN_OR_RETURN(with_entry[source->digest],
                         SourceReader(*source).ReadAll());
      }
    } else {
      RETURN_IF_ERROR(Upload(connection, needed));
    }
    ASSIGN_OR_RETURN(Published published,
                     PublishEntry(connection, draft.publication, with_entry));
    if (published.outcome != Published::Outcome::kMissingBlobs)
      return published;
  }
  return absl::AbortedError("the cache keeps losing the result's blobs");
}

}  // namespace hasrun
