#include "client/src/staging/download_outside.h"

#include <cstdio>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "client/src/base/chunk_hasher.h"
#include "client/src/base/paths.h"
#include "client/src/outside/outside_objects.h"
#include "common/status.h"

namespace hasrun {

absl::Status DownloadOutside(Session& session, const Output& output,
                             absl::Span<Download> downloads) {
  std::vector<LocalFile*> wanted;
  for (Download& download : downloads) {
    LocalFile& file = download.file;
    if (!download.executable && !file.stamp.exists() && !file.digest.empty() &&
        (output.kind == Output::Kind::kTree || file.digest == output.digest)) {
      wanted.push_back(&file);
    }
  }
  if (wanted.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto located, session.outside->Locate(output));
  std::erase_if(wanted, [&](const LocalFile* file) {
    return !located->sources.contains(file->digest);
  });
  std::vector<ObjectFile> files;
  for (const LocalFile* file : wanted) {
    const auto copy = located->copies.find(file->digest);
    if (copy == located->copies.end() ||
        std::rename(copy->second.c_str(), file->path.c_str()) != 0) {
      files.push_back(
          {located->sources.at(file->digest).object, file->path, file->digest});
    }
  }
  RETURN_IF_ERROR(session.outside->Download(output, std::move(files)));
  for (LocalFile* file : wanted) {
    ASSIGN_OR_RETURN(const Descriptor opened, Open(file->path, O_RDONLY));
    ASSIGN_OR_RETURN(file->stamp, Backdate(opened.get()));
    file->settled = session.digests.ShowsEveryWrite(file->stamp, file->path);
  }
  return absl::OkStatus();
}

absl::Status FetchOutside(
    Session& session, const Output& output, const Digest& digest,
    absl::FunctionRef<absl::Status(absl::string_view)> consume) {
  if (digest.empty()) return absl::OkStatus();
  if (session.local_directory.empty()) {
    return FailedPrecondition("there is no place for a temporary file");
  }
  const std::string path =
      JoinPath(session.local_directory,
               "object-" + absl::BytesToHexString(RandomBytes(8)));
  Download download{{path, {}, digest}};
  const absl::Status fetched = DownloadOutside(session, output, {&download, 1});
  const absl::StatusOr<Descriptor> copy = Open(path, O_RDONLY);
  std::remove(path.c_str());
  RETURN_IF_ERROR(fetched);
  RETURN_IF_ERROR(copy.status());
  return HashChunks(copy->get(), digest.size_bytes(), consume).status();
}

std::string SketchOfOutside(Session& session, const Output& output,
                            const Digest& digest) {
  const auto located = session.outside->Locate(output);
  if (!located.ok()) return "";
  const auto found = (*located)->sources.find(digest);
  return found == (*located)->sources.end() ? "" : found->second.sketch;
}

}  // namespace hasrun
