#include "server/cache/action_rules.h"

#include <algorithm>
#include <utility>

#include "common/status.h"
#include "hasrun/v1/action.pb.h"

namespace hasrun {
namespace {

// Parsed, a Tree takes several times its size.
constexpr size_t kTreeMessageBytes = 64 * limits::kMiB;
// Leaves room in GetTree's message for a page token.
constexpr size_t kDirectoryBytes = limits::kMessageBytes - limits::kKiB;

template <typename Message>
absl::StatusOr<std::optional<Message>> ReadMessage(Blobs& blobs,
                                                   const Scope& scope,
                                                   const Digest& digest,
                                                   size_t limit_bytes) {
  const auto& type = Message::descriptor()->name();
  if (digest.size_bytes() > limit_bytes) {
    return InvalidArgument("the ", type, " ", digest.ToString(),
                           " is past the limit of ", limit_bytes, " bytes");
  }
  ASSIGN_OR_RETURN(const auto bytes, blobs.ReadVerified(scope, digest));
  if (!bytes) return std::nullopt;
  Message message;
  if (message.ParseFromString(*bytes)) return message;
  return InvalidArgument("the blob ", digest.ToString(), " is not a ", type);
}

void Tidy(std::vector<Digest>& digests) {
  std::ranges::sort(digests);
  digests.erase(std::unique(digests.begin(), digests.end()), digests.end());
  std::erase(digests, Digest());
}

class NeedsFinder {
 public:
  NeedsFinder(Blobs& blobs, const Scope& scope)
      : blobs_(blobs), scope_(scope) {}

  absl::StatusOr<ActionNeeds> Run(const reapi::ActionResult& result) && {
    if (result.has_stdout_digest()) {
      RETURN_IF_ERROR(Add(result.stdout_digest(), needs_.blobs));
    }
    if (result.has_stderr_digest()) {
      RETURN_IF_ERROR(Add(result.stderr_digest(), needs_.blobs));
    }
    for (const reapi::OutputFile& file : result.output_files()) {
      RETURN_IF_ERROR(Add(file.digest(), needs_.blobs));
    }
    for (const reapi::OutputDirectory& output : result.output_directories()) {
      if (output.has_root_directory_digest()) {
        RETURN_IF_ERROR(AddDirectories(output.root_directory_digest()));
        if (!output.has_tree_digest()) continue;
      }
      RETURN_IF_ERROR(AddTree(output.tree_digest()));
    }
    Tidy(needs_.blobs);
    return std::move(needs_);
  }

 private:
  absl::Status Add(const reapi::Digest& message, std::vector<Digest>& to) {
    if (++named_ > limits::kTreeNodes) {
      return InvalidArgument("the result is past the limit of ",
                             limits::kTreeNodes, " files");
    }
    ASSIGN_OR_RETURN(to.emplace_back(), FromProto(message));
    return absl::OkStatus();
  }

  absl::Status AddFiles(const reapi::Directory& directory,
                        std::vector<Digest>& to) {
    for (const reapi::FileNode& file : directory.files()) {
      RETURN_IF_ERROR(Add(file.digest(), to));
    }
    return absl::OkStatus();
  }

  absl::Status AddTree(const reapi::Digest& message) {
    ASSIGN_OR_RETURN(const Digest digest, FromProto(message));
    if (digest.empty() || !trees_.insert(digest).second) {
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(
        const auto tree,
        ReadMessage<reapi::Tree>(blobs_, scope_, digest, kTreeMessageBytes));
    if (!tree) {
      needs_.unread.push_back(digest);
      return absl::OkStatus();
    }
    // The index keeps one list of children for a blob, so bytes that are a tree
    // of another kind must not pass for this kind.
    if (!tree->has_root()) {
      return InvalidArgument("the Tree ", digest.ToString(), " has no root");
    }
    std::vector<Digest> files;
    RETURN_IF_ERROR(AddFiles(tree->root(), files));
    for (const reapi::Directory& child : tree->children()) {
      RETURN_IF_ERROR(AddFiles(child, files));
    }
    Tidy(files);
    needs_.trees.push_back({digest, std::move(files)});
    return absl::OkStatus();
  }

  absl::Status AddDirectories(const reapi::Digest& message) {
    ASSIGN_OR_RETURN(const Digest root, FromProto(message));
    if (!roots_.insert(root).second) return absl::OkStatus();
    for (DirectoryWalk walk(blobs_, scope_, root); !walk.done();) {
      const Digest digest = walk.upcoming();
      ASSIGN_OR_RETURN(const auto directory, walk.Next());
      (directory ? needs_.blobs : needs_.unread).push_back(digest);
      if (directory) RETURN_IF_ERROR(AddFiles(*directory, needs_.blobs));
    }
    return absl::OkStatus();
  }

  Blobs& blobs_;
  const Scope& scope_;
  absl::flat_hash_set<Digest> trees_;
  absl::flat_hash_set<Digest> roots_;
  size_t named_ = 0;
  ActionNeeds needs_;
};

}  // namespace

absl::StatusOr<std::optional<reapi::Directory>> DirectoryWalk::Next() {
  const Digest digest = upcoming();
  pending_.pop_front();
  ASSIGN_OR_RETURN(
      auto directory,
      ReadMessage<reapi::Directory>(blobs_, scope_, digest, kDirectoryBytes));
  if (!directory) return std::nullopt;
  for (const reapi::DirectoryNode& node : directory->directories()) {
    ASSIGN_OR_RETURN(const Digest child, FromProto(node.digest()));
    if (seen_.insert(child).second) pending_.push_back(child);
  }
  if (seen_.size() > limits::kTreeNodes) {
    return InvalidArgument("the tree is past the limit of ", limits::kTreeNodes,
                           " directories");
  }
  return directory;
}

absl::StatusOr<ActionNeeds> FindNeeds(Blobs& blobs, const Scope& scope,
                                      const reapi::ActionResult& result) {
  return NeedsFinder(blobs, scope).Run(result);
}

absl::StatusOr<reapi::ActionResult> ParseStoredAction(
    absl::string_view encoded) {
  v1::ActionEntry entry;
  reapi::ActionResult result;
  if (entry.ParseFromArray(encoded.data(), static_cast<int>(encoded.size())) &&
      result.ParseFromString(entry.result())) {
    return result;
  }
  return absl::DataLossError("an action in the index is malformed");
}

}  // namespace hasrun
