#ifndef HASRUN_CLIENT_SRC_LOCAL_SNAPSHOT_H_
#define HASRUN_CLIENT_SRC_LOCAL_SNAPSHOT_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/src/local/file_digests.h"
#include "common/limits.h"
#include "common/tree.h"
#include "hasrun/entry.h"

namespace hasrun {

// A file, link or directory as it stands on the disk.
struct Snapshot {
  // As LazyFiles::See.
  using Seer = std::function<absl::StatusOr<std::vector<TreeNode>>(
      const std::string& path)>;

  struct Options {
    // To follow is to see what a reader would. A link that leads nowhere, or
    // back up, stays a link.
    Links links = Links::kKeep;
    // Absolute paths to leave out, with no symlink in them.
    absl::Span<const std::string> skipped_paths;
    // Leave out directories of this name.
    absl::string_view skipped_name;
    size_t most_nodes = limits::kTreeNodes;
    // If set, pointers count as what they stand for.
    Seer see_lazy;
  };

  // Lists and examines, but reads no file. hasrun's own files are left out.
  // NotFound: nothing is at `root`. InvalidArgument: something there is not a
  // file, link or directory, or a limit is passed.
  static absl::StatusOr<Snapshot> Take(const std::string& root,
                                       const Options& options);

  // Once `files` are identified: names the whole, or returns the first file's
  // error. `blob` gets the bytes of a tree or a link's target.
  absl::StatusOr<Output> ToOutput(std::string& blob) const;

  std::string root;
  // In TreeOrder, without digests. The first is the root itself, with path "".
  std::vector<TreeNode> nodes;
  // One for each node that isn't a directory, in the same order.
  std::vector<LocalFile> files;
  // The paths and targets of the links followed below the root, encoded.
  std::string followed_links;
  // Whether a pointer stands for any of it.
  bool has_lazy = false;
};

// Has `identify` work on all the snapshots' files at once, and so in parallel.
void IdentifyTogether(absl::Span<Snapshot* const> snapshots,
                      absl::FunctionRef<void(absl::Span<LocalFile>)> identify);

// The file that a lazy node would be at `path`.
LocalFile LazyFile(std::string path, const TreeNode& node);

// The node for what has this stamp, which is a file, link or directory.
TreeNode::Kind KindOf(const Stamp& stamp);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_LOCAL_SNAPSHOT_H_
