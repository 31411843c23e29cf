#include "common/tree.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "common/encoding.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

constexpr absl::string_view kHeader = "hasrun tree 1\n";

bool IsPathText(absl::string_view text) {
  return !text.empty() && text.size() <= limits::kPathBytes &&
         !absl::StrContains(text, '\0');
}

// `open` holds the directories that lead to the previous node.
absl::Status CheckNode(const TreeNode& node,
                       std::vector<absl::string_view>& open) {
  const absl::string_view path = node.path;
  const size_t slash = path.rfind('/');
  const absl::string_view name = path.substr(slash + 1);
  if (!IsPathText(path) || name.empty() || name == "." || name == ".." ||
      name.size() > limits::kFileNameBytes) {
    return InvalidArgument(Quote(path), " is not a name that a tree can hold");
  }
  if (slash == absl::string_view::npos) {
    open.clear();
  } else {
    while (!open.empty() && open.back() != path.substr(0, slash)) {
      open.pop_back();
    }
    if (open.empty()) {
      return InvalidArgument(Quote(path), " is in no directory of the tree");
    }
  }
  if (node.kind == TreeNode::Kind::kSymlink && !IsPathText(node.target)) {
    return InvalidArgument("the link ", Quote(path), " has no valid target");
  }
  if (node.kind == TreeNode::Kind::kDirectory) open.push_back(path);
  return absl::OkStatus();
}

absl::Status CheckCount(size_t nodes) {
  if (nodes <= limits::kTreeNodes) return absl::OkStatus();
  return InvalidArgument("it is past the limit of ", limits::kTreeNodes,
                         " files and directories");
}

absl::StatusOr<TreeNode> DecodeNode(Decoder& decoder) {
  ASSIGN_OR_RETURN(const char kind, decoder.ReadByte());
  ASSIGN_OR_RETURN(const absl::string_view path, decoder.ReadString());
  TreeNode node{std::string(path), static_cast<TreeNode::Kind>(kind)};
  if (node.is_file()) {
    ASSIGN_OR_RETURN(node.digest, decoder.ReadDigest());
  } else if (node.kind == TreeNode::Kind::kSymlink) {
    ASSIGN_OR_RETURN(const absl::string_view target, decoder.ReadString());
    node.target = std::string(target);
  } else if (node.kind != TreeNode::Kind::kDirectory) {
    return InvalidArgument(Quote(path), " is of an unknown kind");
  }
  return node;
}

absl::StatusOr<Tree> DecodeTree(absl::string_view bytes) {
  if (bytes.size() > limits::kTreeBytes) {
    return InvalidArgument("it is past the limit of ", limits::kTreeBytes,
                           " bytes");
  }
  Decoder decoder(bytes);
  RETURN_IF_ERROR(decoder.ExpectHeader(kHeader));
  std::vector<TreeNode> nodes;
  while (!decoder.done()) {
    RETURN_IF_ERROR(CheckCount(nodes.size() + 1));
    ASSIGN_OR_RETURN(nodes.emplace_back(), DecodeNode(decoder));
  }
  return Tree::Create(std::move(nodes));
}

}  // namespace

bool TreeOrder(absl::string_view a, absl::string_view b) {
  const auto [in_a, in_b] =
      std::mismatch(a.begin(), a.end(), b.begin(), b.end());
  if (in_b == b.end()) return false;
  if (in_a == a.end() || *in_a == '/') return true;
  return *in_b != '/' &&
         static_cast<unsigned char>(*in_a) < static_cast<unsigned char>(*in_b);
}

absl::StatusOr<Tree> Tree::Create(std::vector<TreeNode> nodes) {
  RETURN_IF_ERROR(CheckCount(nodes.size()));
  std::vector<absl::string_view> open;
  for (size_t i = 0; i < nodes.size(); ++i) {
    RETURN_IF_ERROR(CheckNode(nodes[i], open));
    if (i > 0 && !TreeOrder(nodes[i - 1].path, nodes[i].path)) {
      return InvalidArgument(Quote(nodes[i].path),
                             " is repeated or out of order");
    }
  }
  Tree tree;
  tree.nodes_ = std::move(nodes);
  return tree;
}

absl::StatusOr<Tree> Tree::Decode(absl::string_view bytes) {
  absl::StatusOr<Tree> tree = DecodeTree(bytes);
  if (!tree.ok()) return Annotate(tree.status(), "malformed tree");
  return tree;
}

std::string Tree::Encode() const {
  std::string bytes(kHeader);
  for (const TreeNode& node : nodes_) {
    bytes.push_back(static_cast<char>(node.kind));
    AppendString(node.path, bytes);
    if (node.is_file()) AppendDigest(node.digest, bytes);
    if (node.kind == TreeNode::Kind::kSymlink) AppendString(node.target, bytes);
  }
  return bytes;
}

std::vector<Digest> Tree::Children() const {
  std::vector<Digest> children;
  for (const TreeNode& node : nodes_) {
    if (node.is_file() && !node.digest.empty()) children.push_back(node.digest);
  }
  std::sort(children.begin(), children.end());
  children.erase(std::unique(children.begin(), children.end()), children.end());
  return children;
}

}  // namespace hasrun
