#include "client/src/staging/download.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <array>
#include <vector>

#include "absl/time/time.h"
#include "client/src/staging/batches.h"
#include "client/src/transport/remote_blobs.h"
#include "common/bulk_io.h"
#include "common/parallel.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

// A smaller file stays in the page cache, for the step that reads it next.
constexpr uint64_t kBulkBytes = 512 * limits::kMiB;

absl::Status Verify(const Digest& got, const Digest& wanted) {
  if (got == wanted) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat(
      "the cache's copy of ", wanted.ToString(), " is missing or damaged"));
}

// Copies from a file on this host, by reflink where the file system can.
absl::StatusOr<Digest> CopyLocal(Session& session, int from, int clone_to,
                                 uint64_t size_bytes, ChunkVisitor consume) {
  const bool cloned = clone_to >= 0 && ioctl(clone_to, FICLONE, from) == 0;
  return HashChunks(
      cloned ? clone_to : from, size_bytes,
      [&](absl::string_view chunk) {
        RETURN_IF_ERROR(session.activity.CheckCancelled());
        return cloned ? absl::OkStatus() : consume(chunk);
      },
      Rereading::kUnlikely);
}

absl::Status FetchStream(Session& session, const Digest& digest, int clone_to,
                         ChunkVisitor consume) {
  ChunkHasher hasher(consume);
  const absl::StatusOr<Descriptor> local =
      ReadBlob(session.connection(), digest,
               [&](std::string& chunk) { return hasher.Add(chunk); });
  if (absl::IsNotFound(local.status())) return Verify(Digest(), digest);
  RETURN_IF_ERROR(local.status());
  ASSIGN_OR_RETURN(const Digest received, hasher.Finish());
  if (!local->valid()) return Verify(received, digest);
  ASSIGN_OR_RETURN(
      const Digest copied,
      CopyLocal(session, local->get(), clone_to, digest.size_bytes(), consume));
  session.activity.bytes_downloaded += copied.size_bytes();
  return Verify(copied, digest);
}

absl::StatusOr<std::vector<std::string>> FetchBatch(
    Session& session, absl::Span<const Digest> digests) {
  ASSIGN_OR_RETURN(std::vector<std::string> blobs,
                   ReadBlobBatch(session.connection(), digests));
  for (size_t i = 0; i < blobs.size(); ++i) {
    RETURN_IF_ERROR(Verify(Digest::Of(blobs[i]), digests[i]));
  }
  return blobs;
}

absl::Status WriteFile(Session& session, Download& download,
                       absl::FunctionRef<absl::Status(int)> fill) {
  LocalFile& file = download.file;
  ASSIGN_OR_RETURN(Descriptor out, Open(file.path, O_RDWR | O_CREAT | O_EXCL,
                                        download.executable ? 0777 : 0666));
  RETURN_IF_ERROR(fill(out.get()));
  ASSIGN_OR_RETURN(file.stamp, Backdate(out.get()));
  file.settled = session.digests.ShowsEveryWrite(file.stamp, file.path);
  return out.Close();
}

absl::Status WriteCopies(Session& session, absl::Span<Download* const> copies,
                         absl::string_view bytes) {
  for (Download* copy : copies) {
    RETURN_IF_ERROR(session.activity.CheckCancelled());
    RETURN_IF_ERROR(
        WriteFile(session, *copy, [&](int fd) { return WriteAll(fd, bytes); }));
  }
  return absl::OkStatus();
}

absl::Status CopyFetched(Session& session, const LocalFile& fetched,
                         int clone_to, ChunkVisitor consume) {
  ASSIGN_OR_RETURN(const Descriptor from, Open(fetched.path, O_RDONLY));
  ASSIGN_OR_RETURN(const Digest copied,
                   CopyLocal(session, from.get(), clone_to,
                             fetched.digest.size_bytes(), consume));
  return Verify(copied, fetched.digest);
}

absl::Status StreamCopies(Session& session,
                          absl::Span<Download* const> copies) {
  const LocalFile& first = copies.front()->file;
  const uint64_t size_bytes = first.digest.size_bytes();
  for (Download* copy : copies) {
    RETURN_IF_ERROR(WriteFile(session, *copy, [&](int fd) -> absl::Status {
      BulkWriter writer(fd, size_bytes < kBulkBytes ? 0 : size_bytes,
                        BulkWriter::Sync::kNone);
      const auto write = [&](absl::string_view chunk) {
        return writer.Append(chunk);
      };
      RETURN_IF_ERROR(copy == copies.front()
                          ? FetchStream(session, first.digest, fd, write)
                          : CopyFetched(session, first, fd, write));
      return writer.Finish();
    }));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status FetchBlob(Session& session, const Digest& digest,
                       const BlobMap& at_hand, ChunkVisitor consume) {
  if (digest.empty()) return absl::OkStatus();
  if (const auto found = at_hand.find(digest); found != at_hand.end()) {
    return consume(found->second);
  }
  if (IsStreamed(digest)) return FetchStream(session, digest, -1, consume);
  ASSIGN_OR_RETURN(const auto blobs, FetchBatch(session, {digest}));
  return consume(blobs.front());
}

absl::StatusOr<std::string> FetchBytes(Session& session, const Digest& digest,
                                       const BlobMap& at_hand,
                                       uint64_t limit_bytes) {
  if (digest.size_bytes() > limit_bytes) {
    return InvalidArgument("the blob ", digest.ToString(),
                           " is past the limit of ", limit_bytes, " bytes");
  }
  std::string bytes;
  RETURN_IF_ERROR(
      FetchBlob(session, digest, at_hand, [&](absl::string_view chunk) {
        if (bytes.empty()) bytes.reserve(digest.size_bytes());
        bytes.append(chunk.data(), chunk.size());
        return absl::OkStatus();
      }));
  return bytes;
}

absl::Status DownloadFiles(Session& session, absl::Span<Download> downloads,
                           const BlobMap& at_hand) {
  std::vector<Digest> digests;
  absl::flat_hash_map<Digest, std::vector<Download*>> copies;
  copies.reserve(downloads.size());
  for (Download& download : downloads) {
    if (download.file.stamp.exists()) continue;
    const Digest& digest = download.file.digest;
    if (digest.empty() || at_hand.contains(digest)) {
      RETURN_IF_ERROR(WriteCopies(
          session, {&download},
          digest.empty() ? absl::string_view() : at_hand.at(digest)));
      continue;
    }
    const auto [same, added] = copies.try_emplace(digest);
    same->second.push_back(&download);
    if (added) digests.push_back(digest);
  }
  return TransferInBatches(digests, [&](size_t first, size_t count) {
    if (IsStreamed(digests[first])) {
      return StreamCopies(session, copies.at(digests[first]));
    }
    const auto batch = absl::MakeConstSpan(digests).subspan(first, count);
    ASSIGN_OR_RETURN(const auto blobs, FetchBatch(session, batch));
    for (size_t i = 0; i < count; ++i) {
      RETURN_IF_ERROR(WriteCopies(session, copies.at(batch[i]), blobs[i]));
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<Stamp> Backdate(int fd) {
  const int64_t now = FileClockNanos();
  Stamp stamp;
  // The second is for file systems that count in whole seconds.
  for (const int64_t time : {now - 1, now - 2'000'000'001}) {
    const std::array<timespec, 2> times = {
        timespec{0, UTIME_OMIT}, absl::ToTimespec(absl::FromUnixNanos(time))};
    const bool dated = futimens(fd, times.data()) == 0;
    ASSIGN_OR_RETURN(stamp, StampOf(fd));
    if (!dated) Settle(stamp);
    if (!dated || stamp.changed_nanos % 1'000'000'000 != 0) break;
  }
  return stamp;
}

}  // namespace hasrun
