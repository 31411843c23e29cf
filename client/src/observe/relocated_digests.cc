#include "client/src/observe/relocated_digests.h"

#include <string>

#include "client/src/observe/watched_file.h"
#include "common/encoding.h"
#include "common/limits.h"
#include "common/status.h"

namespace hasrun {
namespace {

// A larger file keeps its digest, and at worst costs a miss.
constexpr uint64_t kLargestRelocatedBytes = 256 * limits::kMiB;

// The usual answer, kept short.
constexpr char kUnchanged[] = "=";

absl::StatusOr<Digest> Relocated(Session& session, const Roots& roots,
                                 const LocalFile& file) {
  if (file.stamp.size_bytes > kLargestRelocatedBytes) return file.digest;
  std::string content;
  content.reserve(file.stamp.size_bytes);
  RETURN_IF_ERROR(ForEachChunkOf(session, file, [&](absl::string_view chunk) {
    content.append(chunk.data(), chunk.size());
    return true;
  }));
  const std::string relocated = roots.Relocate(content);
  return relocated == content ? file.digest : Digest::Of(relocated);
}

}  // namespace

absl::StatusOr<std::vector<Digest>> RelocatedDigests(
    Session& session, const Roots& roots,
    absl::Span<const LocalFile* const> files) {
  std::vector<Digest> digests(files.size());
  if (files.empty()) return digests;
  std::string spellings;
  for (const Roots::Root& root : roots.all()) {
    for (const std::string& spelling : root.spellings)
      AppendString(root.token + spelling, spellings);
  }
  const std::string prefix =
      absl::StrCat("moved-1:", Hash::Of(spellings).bytes().substr(0, 12));
  ASSIGN_OR_RETURN(
      const std::vector<std::string> answers,
      AskOnce(
          session, files,
          [&](const LocalFile&) -> absl::string_view { return prefix; },
          [&](const LocalFile& file) -> absl::StatusOr<std::string> {
            ASSIGN_OR_RETURN(const Digest digest,
                             Relocated(session, roots, file));
            std::string answer = kUnchanged;
            if (digest != file.digest) AppendDigest(digest, answer = "");
            return answer;
          }));
  for (size_t i = 0; i < files.size(); ++i) {
    digests[i] =
        answers[i] == kUnchanged
            ? files[i]->digest
            : Decoder(answers[i]).ReadDigest().value_or(files[i]->digest);
  }
  return digests;
}

}  // namespace hasrun
