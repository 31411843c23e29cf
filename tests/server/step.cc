#include "tests/server/step.h"

#include "common/tree.h"
#include "hasrun/recipe.h"
#include "proto/convert.h"

namespace hasrun {

std::string Large(absl::string_view seed, size_t size_bytes) {
  std::string bytes(Hash::Of(seed).bytes());
  while (bytes.size() < size_bytes) bytes += bytes;
  bytes.resize(size_bytes);
  return bytes;
}

v1::Digest MessageOf(const Digest& digest) {
  v1::Digest message;
  ToProto(digest, &message);
  return message;
}

Step::Step(absl::string_view name) {
  const std::string recipe = Recipe().Add("step", "", name).Encode();
  fingerprint_ = Hash::Of(recipe);
  *publication_.entry.mutable_recipe() = Add(recipe);
}

v1::Digest Step::Add(const std::string& bytes) {
  const Digest digest = Digest::Of(bytes);
  blobs_[digest] = bytes;
  return MessageOf(digest);
}

Step& Step::Output(absl::string_view name, v1::Output::Kind kind,
                   const std::string& bytes) {
  v1::Output& output = *publication_.entry.add_outputs();
  output.set_name(std::string(name));
  output.set_kind(kind);
  *output.mutable_digest() = Add(bytes);
  return *this;
}

Step& Step::File(absl::string_view name, const std::string& bytes) {
  return Output(name, v1::Output::FILE, bytes);
}

Step& Step::Directory(absl::string_view name,
                      const std::map<std::string, std::string>& files) {
  std::vector<TreeNode> nodes;
  for (const auto& [path, bytes] : files) {
    Add(bytes);
    nodes.push_back({path, TreeNode::Kind::kFile, Digest::Of(bytes)});
  }
  return RawTree(name, Tree::Create(nodes).value().Encode());
}

Step& Step::RawTree(absl::string_view name, const std::string& bytes) {
  return Output(name, v1::Output::TREE, bytes);
}

Step& Step::Stdout(const std::string& bytes) {
  *publication_.entry.mutable_standard_output() = Add(bytes);
  return *this;
}

Step& Step::Watch(absl::string_view key, const std::string& list) {
  *publication_.entry.mutable_watch_list() = Add(list);
  return Key(EntryKey::Role::kWatch, key);
}

Step& Step::Key(EntryKey::Role role, absl::string_view text) {
  publication_.keys.push_back({role, Hash::Of(text)});
  return *this;
}

Step& Step::Label(const std::string& label) {
  publication_.entry.mutable_provenance()->set_label(label);
  return *this;
}

Step& Step::User(const std::string& user) {
  publication_.entry.mutable_provenance()->set_user(user);
  return *this;
}

Step& Step::Cost(absl::Duration cost) {
  publication_.entry.mutable_provenance()->set_duration_micros(
      absl::ToInt64Microseconds(cost));
  return *this;
}

Step& Step::Replacing(const Step& other) {
  publication_.replaces.push_back(other.fingerprint_);
  return *this;
}

Publication Step::publication() const {
  Publication publication = publication_;
  for (const auto& [digest, bytes] : blobs_) {
    publication.blobs.push_back({digest, bytes});
  }
  return publication;
}

}  // namespace hasrun
