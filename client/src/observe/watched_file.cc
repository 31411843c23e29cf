#include "client/src/observe/watched_file.h"

#include <algorithm>
#include <string>

#include "client/src/staging/download_outside.h"
#include "client/src/staging/lazy_files.h"
#include "common/limits.h"
#include "common/parallel.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {

absl::Status ForEachChunkOf(Session& session, const LocalFile& file,
                            absl::FunctionRef<bool(absl::string_view)> visit) {
  if (file.lazy) {
    bool wanted = true;
    const auto consume = [&](absl::string_view chunk) {
      wanted = visit(chunk);
      return wanted ? absl::OkStatus() : absl::OutOfRangeError("enough");
    };
    const std::optional<Output> outside =
        LazyFiles(session).OutsideAt(file.path);
    const absl::Status status =
        outside ? FetchOutside(session, *outside, file.digest, consume)
                : FetchBlob(session, file.digest, {}, consume);
    return !wanted || status.ok() ? absl::OkStatus()
                                  : absl::AbortedError(status.message());
  }
  ASSIGN_OR_RETURN(const Descriptor opened,
                   Open(file.path, O_RDONLY | O_NONBLOCK | O_NOCTTY));
  std::string chunk(
      std::min<uint64_t>(file.stamp.size_bytes, limits::kChunkBytes), '\0');
  for (uint64_t offset = 0; offset < file.stamp.size_bytes;
       offset += chunk.size()) {
    ASSIGN_OR_RETURN(const size_t count,
                     ReadAt(opened.get(), offset, absl::MakeSpan(chunk)));
    if (!visit({chunk.data(), count})) break;
  }
  ASSIGN_OR_RETURN(const Stamp after, StampOf(opened.get()));
  if (after.DiffersAtMostInChangeTime(file.stamp)) return absl::OkStatus();
  return absl::AbortedError(
      absl::StrCat(Quote(file.path), " changed during the run"));
}

absl::StatusOr<std::vector<std::string>> AskOnce(
    Session& session, absl::Span<const LocalFile* const> files,
    absl::FunctionRef<absl::string_view(const LocalFile&)> question,
    absl::FunctionRef<absl::StatusOr<std::string>(const LocalFile&)> compute) {
  std::vector<std::string> answers(files.size());
  if (files.empty()) return answers;
  std::vector<size_t> unknown;
  LocalStore::Rows rows;
  session.store.Read([&](LocalStore::Getter get) {
    std::string key;
    for (size_t i = 0; i < files.size(); ++i) {
      key.clear();
      absl::StrAppend(&key, question(*files[i]),
                      files[i]->digest.hash().bytes());
      answers[i] = std::string(get(key));
      if (!answers[i].empty()) continue;
      unknown.push_back(i);
      rows.emplace_back(key, "");
    }
  });
  RETURN_IF_ERROR(ParallelFor(
      unknown.size(), unknown.size() > 4 ? UsableCores() : 1, [&](size_t i) {
        ASSIGN_OR_RETURN(rows[i].second, compute(*files[unknown[i]]));
        answers[unknown[i]] = rows[i].second;
        return session.activity.CheckCancelled();
      }));
  session.store.Put(std::move(rows));
  return answers;
}

}  // namespace hasrun
