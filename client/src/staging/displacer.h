#ifndef HASRUN_CLIENT_SRC_STAGING_DISPLACER_H_
#define HASRUN_CLIENT_SRC_STAGING_DISPLACER_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/src/staging/leftovers.h"
#include "client/src/staging/session.h"

namespace hasrun {

// Changes a workspace by renames alone, so that every change can be undone.
// What is in the way goes straight to .hasrun/displaced/, where it is safe even
// if this process is killed. Destruction undoes what wasn't committed.
class Displacer {
 public:
  explicit Displacer(Session& session) : session_(session) {}
  Displacer(const Displacer&) = delete;
  Displacer& operator=(const Displacer&) = delete;
  ~Displacer() { Undo().IgnoreError(); }

  // Clears `path`, if anything is there. Unedited files of `owner`'s are
  // deleted at the commit.
  // `usual_path` is where it would be if a directory above weren't hidden.
  absl::Status MoveAside(const std::string& path, Owner owner,
                         const std::string& usual_path);
  absl::Status MoveAside(const std::string& path, Owner owner) {
    return MoveAside(path, owner, path);
  }

  // Renames `from` to `to`, which is absent, and returns its new stamp.
  absl::StatusOr<Stamp> Move(const std::string& from, const std::string& to);

  // Moves `path` out of sight, to be worked on and moved back. Returns where.
  absl::StatusOr<std::string> Hide(const std::string& path);

  // Whether something that stood at `path` was moved aside.
  bool Holds(const std::string& path) const;

  // Puts everything back. An error names what had to stay where.
  absl::Status Undo();

  // Deletes what can be made again, and returns where the rest is.
  std::vector<std::string> Commit();

 private:
  struct Rename {
    std::string from;
    std::string to;
    Stamp before;
    Stamp after;
  };

  static absl::StatusOr<Rename> DoRename(const std::string& from,
                                         const std::string& to);

  absl::StatusOr<std::string> MoveToShelf(const std::string& path,
                                          const std::string& usual_path,
                                          absl::string_view subdirectory);
  void NoteRename(const Rename& rename);
  absl::StatusOr<std::string> ShelfIn(const std::string& base);
  void RemoveEmptyShelves();

  Session& session_;
  // The directory for this change, under each .hasrun that it uses.
  std::map<std::string, std::string> shelves_;
  std::vector<Rename> journal_;
  std::vector<Leftover> asides_;
};

// The message for what Commit returned.
std::string DescribeDisplaced(const Workspace& workspace,
                              absl::Span<const std::string> places);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STAGING_DISPLACER_H_
