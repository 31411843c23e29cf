// libhasrun. docs/library.md has a whole example.
#ifndef HASRUN_CLIENT_H_
#define HASRUN_CLIENT_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "hasrun/digest.h"
#include "hasrun/entry.h"
#include "hasrun/recipe.h"
#include "hasrun/ref.h"
#include "hasrun/step.h"

namespace hasrun {

struct Session;

// A connection to a cache, from one workspace. Thread-safe. Don't use one on
// both sides of a fork. Calls have deadlines and are retried; Unavailable
// means that the server stayed out of reach.
class Client {
 public:
  // What is left empty comes from the environment and the config files, as it
  // does for the CLI.
  struct Options {
    // Where relative paths start, and the search for the workspace.
    std::string directory;
    std::string server;
    std::string namespace_name;
  };

  struct Traffic {
    uint64_t bytes_hashed = 0;
    uint64_t bytes_uploaded = 0;
    uint64_t bytes_downloaded = 0;
  };

  // Reads the settings. Connects only when a call needs to.
  static absl::StatusOr<Client> Create(const Options& options);
  Client(Client&&) noexcept;
  Client& operator=(Client&&) noexcept;
  ~Client();

  // Restores the step's outputs if anyone has run it, and else calls `compute`
  // and stores what it leaves. If the cache fails, `compute` still runs, and
  // the result says why nothing was stored. If `compute` fails, its error is
  // returned and what stood at the outputs is put back.
  absl::StatusOr<StepResult> GetOrCompute(
      const Step& step, const std::function<absl::Status()>& compute);

  // Names a file or directory by its content. An unchanged file is read once.
  absl::StatusOr<Output> Describe(const std::string& path);

  // A miss is an empty optional. Concurrent calls share round trips.
  absl::StatusOr<std::optional<Entry>> Lookup(const Fingerprint& fingerprint);
  absl::StatusOr<std::vector<std::optional<Entry>>> Lookup(
      absl::Span<const Fingerprint> fingerprints);

  // Stores `paths` as the result of `recipe`, and returns the entry that
  // stands: an earlier one wins.
  absl::StatusOr<Entry> Store(const Recipe& recipe,
                              absl::Span<const std::string> paths,
                              const std::string& label = "");

  // Makes `path` a verified, private copy of `output`. Returns where it put
  // any files of the user's that stood there. DataLoss: the cache has lost
  // the bytes, and `path` is as it was.
  absl::StatusOr<std::vector<std::string>> Restore(const Output& output,
                                                   const std::string& path);

  // A blob's verified bytes, in memory.
  absl::StatusOr<std::string> Read(const Digest& digest);

  // One answer for each name.
  absl::StatusOr<std::vector<std::optional<Ref>>> GetRefs(
      RefSpace space, absl::Span<const std::string> names);
  // Returns what each name stands for afterwards. One with another target than
  // was asked for was refused.
  absl::StatusOr<std::vector<Ref>> SetRefs(RefSpace space,
                                           absl::Span<const Ref> refs,
                                           IfBound if_bound = IfBound::kRefuse);
  // Returns whether each was there.
  absl::StatusOr<std::vector<bool>> DeleteRefs(
      RefSpace space, absl::Span<const std::string> names);
  // Sorted by name.
  absl::StatusOr<std::vector<Ref>> ListRefs(RefSpace space,
                                            const std::string& prefix = "");

  // Since Create.
  Traffic traffic() const;

 private:
  explicit Client(std::unique_ptr<Session> session);

  std::unique_ptr<Session> session_;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_H_
