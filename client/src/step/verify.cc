#include "client/src/step/verify.h"

#include <map>

#include "client/src/base/paths.h"
#include "client/src/staging/restore_plan.h"
#include "client/src/step/restore_entry.h"
#include "common/status.h"

namespace hasrun {
namespace {

// All that an entry holds, by name.
absl::StatusOr<std::map<std::string, TreeNode>> FilesOf(
    Session& session, const Entry& entry, const BlobMap& at_hand) {
  std::map<std::string, TreeNode> files;
  for (const Output& output : entry.outputs) {
    // Its objects may be in no bucket, so it is compared as a whole.
    if (output.outside) {
      files[output.name] = {.digest = output.digest};
      continue;
    }
    ASSIGN_OR_RETURN(const Placement placed, Place(session, output, at_hand, "",
                                                   Placement::Mode::kWhole));
    for (const TreeNode& node : placed.nodes) {
      if (output.name == kUndeclaredOutputs &&
          node.kind == TreeNode::Kind::kDirectory)
        continue;
      files[JoinPath(output.name == kUndeclaredOutputs ? "" : output.name,
                     node.path)] = node;
    }
  }
  return files;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> FindDifferingOutputs(
    Session& session, const Draft& ours, const Entry& theirs) {
  BlobMap own_trees;
  for (const BlobSource& blob : ours.blobs) {
    if (blob.path.empty()) own_trees.emplace(blob.digest, blob.bytes);
  }
  const Entry& entry = ours.publication.entry;
  ASSIGN_OR_RETURN(auto unmatched, FilesOf(session, entry, own_trees));
  ASSIGN_OR_RETURN(const auto stored, FilesOf(session, theirs, own_trees));
  for (const auto& [name, node] : stored) {
    const auto [own, added] = unmatched.emplace(name, node);
    if (!added && own->second == node) unmatched.erase(own);
  }
  std::vector<std::string> names;
  names.reserve(unmatched.size());
  for (const auto& [name, node] : unmatched) names.push_back(name);
  if (entry.standard_output != theirs.standard_output)
    names.emplace_back("standard output");
  return names;
}

}  // namespace hasrun
