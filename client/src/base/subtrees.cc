#include "client/src/base/subtrees.h"

#include <algorithm>
#include <utility>

#include "client/src/base/paths.h"
#include "common/tree.h"

namespace hasrun {

Subtrees::Subtrees(std::vector<std::string> tops) {
  std::sort(tops.begin(), tops.end(), TreeOrder);
  for (std::string& top : tops) {
    if (tops_.empty() || !IsWithin(top, tops_.back()))
      tops_.push_back(std::move(top));
  }
}

const std::string* Subtrees::HolderOf(absl::string_view path) const {
  auto top = std::upper_bound(tops_.begin(), tops_.end(), path, TreeOrder);
  return top != tops_.begin() && IsWithin(path, *--top) ? &*top : nullptr;
}

}  // namespace hasrun
