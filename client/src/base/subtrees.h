#ifndef HASRUN_CLIENT_SRC_BASE_SUBTREES_H_
#define HASRUN_CLIENT_SRC_BASE_SUBTREES_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace hasrun {

// Clean paths, each with all that lies below it.
class Subtrees {
 public:
  explicit Subtrees(std::vector<std::string> tops);

  // The outermost one that `path` is within, or null. Takes logarithmic time.
  const std::string* HolderOf(absl::string_view path) const;

 private:
  // In TreeOrder, and none within another.
  std::vector<std::string> tops_;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_BASE_SUBTREES_H_
