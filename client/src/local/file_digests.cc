#include "client/src/local/file_digests.h"

#include <endian.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <optional>
#include <vector>

#include "absl/time/clock.h"
#include "client/src/base/chunk_hasher.h"
#include "client/src/base/paths.h"
#include "common/limits.h"
#include "common/parallel.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

// A process that was forked while an output was open holds it until its exec.
constexpr absl::Duration kPatienceWithWriters = absl::Milliseconds(500);

// Stored as it lies in memory, since it never leaves this host.
struct Record {
  Stamp stamp;
  Hash hash;
  Owner owner = 0;
  uint64_t settled = 0;
};

// Big-endian, so that files created together lie together.
std::array<uint64_t, 2> KeyFor(const Stamp& stamp) {
  return {htobe64(stamp.device), htobe64(stamp.inode)};
}

template <typename Plain>
absl::string_view BytesOf(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::optional<Record> Recall(LocalStore::Getter get, const Stamp& stamp) {
  const absl::string_view value = get(BytesOf(KeyFor(stamp)));
  if (value.size() != sizeof(Record)) return std::nullopt;
  Record record;
  std::memcpy(&record, value.data(), sizeof record);
  return record;
}

void AddRow(const Record& record, LocalStore::Rows& rows) {
  rows.emplace_back(BytesOf(KeyFor(record.stamp)), BytesOf(record));
}

void AddRow(const LocalFile& file, LocalStore::Rows& rows) {
  if (!file.status.ok()) return;
  AddRow({file.stamp, file.digest.hash(), file.owner, file.settled}, rows);
}

// Whether any process has the file open or mapped for writing, if the kernel
// will tell: it grants a read lease only if none does.
std::optional<bool> IsOpenForWriting(int fd, absl::Duration patience) {
  // A writer that comes in between raises this signal, which is ignored.
  fcntl(fd, F_SETSIG, SIGURG);
  for (; fcntl(fd, F_SETLEASE, F_RDLCK) != 0;
       patience -= absl::Milliseconds(1)) {
    if (errno != EAGAIN) return std::nullopt;
    if (patience <= absl::ZeroDuration()) return true;
    absl::SleepFor(absl::Milliseconds(1));
  }
  fcntl(fd, F_SETLEASE, F_UNLCK);
  return false;
}

absl::Status Changed(const LocalFile& file) {
  return absl::AbortedError(
      absl::StrCat(Quote(file.path), " changed while it was being read"));
}

}  // namespace

Owner OwnerOf(absl::string_view output_path) {
  Owner owner = 0;
  std::memcpy(&owner, Hash::Of(output_path).bytes().data(), sizeof owner);
  return owner | 1;
}

void FileDigests::Identify(absl::Span<LocalFile> files) {
  if (files.empty()) return;
  std::vector<LocalFile*> unknown;
  std::vector<Record> earlier;
  store_.Read([&](LocalStore::Getter get) {
    for (LocalFile& file : files) {
      if (file.lazy) continue;
      const Record record = Recall(get, file.stamp).value_or(Record());
      if (record.settled != 0 && record.stamp == file.stamp) {
        if (auto digest = Digest::Create(record.hash, file.stamp.size_bytes);
            digest.ok()) {
          file.digest = *digest;
          file.owner = record.owner;
          file.settled = true;
          continue;
        }
      }
      unknown.push_back(&file);
      earlier.push_back(record);
    }
  });
  HashAll(unknown, nullptr);
  LocalStore::Rows rows;
  for (size_t i = 0; i < unknown.size(); ++i) {
    // A touch or a chmod is no edit.
    const bool unedited = unknown[i]->digest.hash() == earlier[i].hash;
    unknown[i]->owner = unedited ? earlier[i].owner : 0;
    AddRow(*unknown[i], rows);
  }
  store_.Put(std::move(rows));
}

void FileDigests::IdentifyOutputs(absl::Span<LocalFile> files,
                                  TextSearch& search) {
  std::vector<LocalFile*> all;
  all.reserve(files.size());
  for (LocalFile& file : files) all.push_back(&file);
  HashAll(all, &search);
  Remember(files);
}

void FileDigests::Remember(absl::Span<const LocalFile> files) {
  LocalStore::Rows rows;
  rows.reserve(files.size());
  for (const LocalFile& file : files) AddRow(file, rows);
  store_.Put(std::move(rows));
}

void FileDigests::NoteRestamp(const Stamp& before, const Stamp& after) {
  if (before.is_directory() || !before.IsSameFile(after)) return;
  LocalStore::Rows rows;
  store_.Read([&](LocalStore::Getter get) {
    std::optional<Record> record = Recall(get, before);
    if (!record || record->stamp != before) return;
    record->stamp = after;
    AddRow(*record, rows);
  });
  store_.Put(std::move(rows));
}

bool FileDigests::ShowsEveryWrite(const Stamp& stamp, const std::string& path) {
  return FileSystemOf(stamp, path) != FileSystem::kInMemory;
}

void FileDigests::HashAll(absl::Span<LocalFile* const> files,
                          TextSearch* search) {
  if (files.empty()) return;
  uint64_t size_bytes = 0;
  for (const LocalFile* file : files) size_bytes += file->stamp.size_bytes;
  const bool worth_threads = files.size() > 32 || size_bytes > limits::kMiB;
  ParallelFor(files.size(), worth_threads ? UsableCores() : 1, [&](size_t i) {
    files[i]->status = HashOne(*files[i], search);
    return absl::OkStatus();
  }).IgnoreError();
}

absl::Status FileDigests::HashOne(LocalFile& file, TextSearch* search) {
  RETURN_IF_ERROR(activity_.CheckCancelled());
  std::optional<TextSearch::Stream> stream;
  if (search != nullptr && !search->empty()) stream.emplace(*search);
  if (file.stamp.is_symlink()) {
    ASSIGN_OR_RETURN(const std::string target, ReadLink(file.path));
    if (stream) stream->Feed(target);
    file.digest = Digest::Of(target);
    return absl::OkStatus();
  }

  // Without blocking, in case it has become a FIFO.
  ASSIGN_OR_RETURN(const Descriptor opened,
                   Open(file.path, O_RDONLY | O_NONBLOCK | O_NOCTTY));
  ASSIGN_OR_RETURN(file.stamp, StampOf(opened.get()));
  if (!file.stamp.is_file()) return Changed(file);
  file.settled = Settle(file.stamp);

  // Writes through a mapping change the stamp only when they dirty a clean
  // page. So either nobody may have one, or the pages are cleaned first. In
  // memory they are never cleaned.
  const FileSystem file_system = FileSystemOf(file.stamp, file.path);
  const std::optional<bool> written =
      file_system == FileSystem::kOther
          ? std::nullopt
          : IsOpenForWriting(opened.get(), search == nullptr
                                               ? absl::ZeroDuration()
                                               : kPatienceWithWriters);
  if (!written) {
    sync_file_range(opened.get(), 0, 0,
                    SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE);
  }
  file.open_for_writing = written.value_or(false);
  file.settled &=
      !file.open_for_writing && file_system != FileSystem::kInMemory;

  const absl::StatusOr<Digest> digest = HashChunks(
      opened.get(), file.stamp.size_bytes, [&](absl::string_view chunk) {
        if (stream) stream->Feed(chunk);
        activity_.bytes_hashed += chunk.size();
        return activity_.CheckCancelled();
      });
  RETURN_IF_ERROR(Annotate(digest.status(), Quote(file.path)));
  ASSIGN_OR_RETURN(const Stamp after, StampOf(opened.get()));
  if (!after.DiffersAtMostInChangeTime(file.stamp)) return Changed(file);
  // The kernel's own files have no true size, and change without a trace.
  file.settled &= digest->size_bytes() == file.stamp.size_bytes;
  file.digest = *digest;
  return absl::OkStatus();
}

FileSystem FileDigests::FileSystemOf(const Stamp& stamp,
                                     const std::string& path) {
  const absl::MutexLock lock(&mu_);
  const auto [found, added] = devices_.try_emplace(stamp.device);
  if (added) found->second = FileSystemAt(path);
  return found->second;
}

}  // namespace hasrun
