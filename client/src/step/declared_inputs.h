#ifndef HASRUN_CLIENT_SRC_STEP_DECLARED_INPUTS_H_
#define HASRUN_CLIENT_SRC_STEP_DECLARED_INPUTS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/src/local/snapshot.h"
#include "client/src/staging/lazy_files.h"
#include "client/src/staging/session.h"
#include "hasrun/recipe.h"

namespace hasrun {

// "file DIGEST", "tree DIGEST" and so on: content as a recipe states it.
std::string DescribeContent(Output::Kind kind, const Digest& digest);

// Files and directories that enter a recipe by content, as they were when read.
class DeclaredInputs {
 public:
  struct Input {
    // Of its field.
    std::string kind;
    std::string name;
    std::string path;
  };

  // Hashes what isn't remembered, leaving out `skipped_paths`.
  static absl::StatusOr<DeclaredInputs> Read(
      Session& session, std::vector<Input> inputs,
      std::vector<std::string> skipped_paths);

  void AddTo(Recipe& recipe) const;
  // Of the inputs and the files in them; not of programs.
  std::vector<Digest> Digests() const;

  // Gets the bytes of those that are lazy. Returns whether there were any,
  // which makes this out of date.
  absl::StatusOr<bool> FetchLazy(Session& session) const;

  // Aborted, naming the file, unless all is as it was.
  absl::Status CheckUnchanged(Session& session) const;

 private:
  struct Item {
    Input input;
    Snapshot snapshot;
    Output content;
  };

  absl::StatusOr<Snapshot> Walk(const Input& input, LazyFiles& lazy) const;

  std::vector<Item> items_;
  std::vector<std::string> skipped_paths_;
};

// Whether `file`, identified earlier, has been written since. `now` is its
// stamp.
bool HasChanged(Session& session, const LocalFile& file, const Stamp& now);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STEP_DECLARED_INPUTS_H_
