// A directory as a blob. The format is in docs/formats.md.
#ifndef HASRUN_COMMON_TREE_H_
#define HASRUN_COMMON_TREE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "hasrun/digest.h"

namespace hasrun {

struct TreeNode {
  enum class Kind : char {
    kDirectory = 'd',
    kFile = 'f',
    kExecutable = 'x',
    kSymlink = 'l',
  };

  // From the tree's root, with '/' between names.
  std::string path;
  Kind kind = Kind::kFile;
  // Of a file or an executable.
  Digest digest;
  // Of a symlink.
  std::string target;

  bool is_file() const {
    return kind == Kind::kFile || kind == Kind::kExecutable;
  }
  friend bool operator==(const TreeNode&, const TreeNode&) = default;
};

// The order of a tree's paths: a directory, then what it holds, with the names
// in each directory by their bytes.
bool TreeOrder(absl::string_view a, absl::string_view b);

// Everything below a directory. Every instance is safe to write out: its paths
// stay below the root, and each one's parent is a directory of the tree.
class Tree {
 public:
  Tree() = default;

  // InvalidArgument if `nodes` aren't in TreeOrder, break the rule above or are
  // past a limit.
  static absl::StatusOr<Tree> Create(std::vector<TreeNode> nodes);
  static absl::StatusOr<Tree> Decode(absl::string_view bytes);

  const std::vector<TreeNode>& nodes() const { return nodes_; }
  std::string Encode() const;
  // The blobs that the tree refers to, sorted, each once, less the empty one.
  std::vector<Digest> Children() const;

 private:
  std::vector<TreeNode> nodes_;
};

}  // namespace hasrun

#endif  // HASRUN_COMMON_TREE_H_
