#include "client/src/staging/spool.h"

#include <unistd.h>

#include <cstdlib>

#include "client/src/base/paths.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {

absl::StatusOr<Descriptor> MakeNamelessFile(const std::string& directory) {
  std::string path =
      JoinPath(directory.empty() ? "/tmp" : directory, "spool-XXXXXX");
  Descriptor file(mkostemp(path.data(), O_CLOEXEC));
  if (!file.valid()) return ERRNO_ERROR("creating ", Quote(path));
  unlink(path.c_str());
  return file;
}

absl::Status Spool::Append(absl::string_view bytes) {
  if (!expected_) hasher_.Update(bytes);
  size_bytes_ += bytes.size();
  if (size_bytes_ <= limits::kChunkBytes) {
    memory_.append(bytes.data(), bytes.size());
    return absl::OkStatus();
  }
  if (!file_.valid()) {
    ASSIGN_OR_RETURN(file_, MakeNamelessFile(directory_));
    RETURN_IF_ERROR(WriteAll(file_.get(), std::exchange(memory_, "")));
  }
  return Annotate(WriteAll(file_.get(), bytes), "keeping a stream in ",
                  Quote(directory_));
}

absl::Status Spool::ForEachChunk(
    absl::FunctionRef<absl::Status(absl::string_view)> visit) const {
  if (!file_.valid()) return visit(memory_);
  std::string chunk(limits::kChunkBytes, '\0');
  for (uint64_t offset = 0; offset < size_bytes_; offset += chunk.size()) {
    ASSIGN_OR_RETURN(const size_t count,
                     ReadAt(file_.get(), offset, absl::MakeSpan(chunk)));
    RETURN_IF_ERROR(visit({chunk.data(), count}));
  }
  return absl::OkStatus();
}

BlobSource Spool::AsSource() const {
  return {digest(),
          file_.valid() ? absl::StrCat("/proc/self/fd/", file_.get()) : "",
          memory_};
}

}  // namespace hasrun
