#include "client/src/staging/displacer.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "absl/strings/escaping.h"
#include "absl/time/clock.h"
#include "client/src/base/paths.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

constexpr char kDisplaced[] = "displaced";

void HideFromGit(const std::string& own_directory) {
  const absl::StatusOr<Descriptor> file =
      Open(JoinPath(own_directory, ".gitignore"), O_WRONLY | O_CREAT | O_EXCL);
  if (file.ok()) WriteAll(file->get(), "*\n").IgnoreError();
}

// Returns whether the directory is gone.
bool RemoveEmptyDirectories(const std::string& path) {
  if (rmdir(path.c_str()) == 0) return true;
  if (errno != ENOTEMPTY && errno != EEXIST) return errno == ENOENT;
  for (const std::string& name :
       ListDirectory(path).value_or(std::vector<std::string>())) {
    RemoveEmptyDirectories(JoinPath(path, name));
  }
  return rmdir(path.c_str()) == 0;
}

// A cloned project must not be able to send the user's files elsewhere.
absl::Status CheckNotALink(const std::string& path) {
  ASSIGN_OR_RETURN(const Stamp stamp, StampOf(path, Links::kKeep));
  if (!stamp.is_symlink()) return absl::OkStatus();
  return FailedPrecondition(Quote(path), " is a link; remove it");
}

}  // namespace

absl::Status Displacer::MoveAside(const std::string& path, Owner owner,
                                  const std::string& usual_path) {
  ASSIGN_OR_RETURN(const Stamp stamp, StampOf(path, Links::kKeep));
  if (!stamp.exists()) return absl::OkStatus();
  ASSIGN_OR_RETURN(std::string place, MoveToShelf(path, usual_path, ""));
  asides_.push_back({std::move(place), usual_path, owner});
  return absl::OkStatus();
}

absl::StatusOr<Stamp> Displacer::Move(const std::string& from,
                                      const std::string& to) {
  ASSIGN_OR_RETURN(Rename rename, DoRename(from, to));
  return journal_.emplace_back(std::move(rename)).after;
}

absl::StatusOr<std::string> Displacer::Hide(const std::string& path) {
  return MoveToShelf(path, path, ".incomplete");
}

bool Displacer::Holds(const std::string& path) const {
  return std::any_of(
      asides_.begin(), asides_.end(),
      [&](const Leftover& aside) { return aside.usual_path == path; });
}

absl::Status Displacer::Undo() {
  absl::Status result;
  for (; !journal_.empty(); journal_.pop_back()) {
    const Rename& rename = journal_.back();
    MakeDirectories(std::string(ParentOf(rename.from))).IgnoreError();
    if (StampOf(rename.from, Links::kKeep).value_or(Stamp()).exists()) {
      result.Update(FailedPrecondition("what stood at ", Quote(rename.from),
                                       " stays at ", Quote(rename.to)));
      continue;
    }
    const absl::StatusOr<Rename> back = DoRename(rename.to, rename.from);
    result.Update(back.status());
    if (back.ok()) NoteRename(*back);
  }
  asides_.clear();
  RemoveEmptyShelves();
  return result;
}

std::vector<std::string> Displacer::Commit() {
  journal_.clear();
  DeleteReproducible(session_, asides_);
  RemoveEmptyShelves();
  std::vector<std::string> places;
  for (const Leftover& aside : std::exchange(asides_, {})) {
    if (StampOf(aside.place, Links::kKeep).value_or(Stamp()).exists()) {
      places.push_back(aside.place);
    }
  }
  return places;
}

absl::StatusOr<Displacer::Rename> Displacer::DoRename(const std::string& from,
                                                      const std::string& to) {
  ASSIGN_OR_RETURN(const Stamp before, StampOf(from, Links::kKeep));
  // Moving a directory rewrites its "..", which a read-only one forbids.
  const bool read_only = before.is_directory() && (before.mode & S_IWUSR) == 0;
  if (read_only) chmod(from.c_str(), before.mode | S_IWUSR);
  const int error = std::rename(from.c_str(), to.c_str()) == 0 ? 0 : errno;
  if (read_only) chmod((error == 0 ? to : from).c_str(), before.mode);
  if (error != 0) {
    return SystemError(error, "moving ", Quote(from), " to ", Quote(to));
  }
  return Rename{from, to, before, StampOf(to, Links::kKeep).value_or(Stamp())};
}

void Displacer::NoteRename(const Rename& rename) {
  if (rename.after.DiffersAtMostInChangeTime(rename.before)) {
    session_.digests.NoteRestamp(rename.before, rename.after);
  }
}

absl::StatusOr<std::string> Displacer::MoveToShelf(
    const std::string& path, const std::string& usual_path,
    absl::string_view subdirectory) {
  const auto move_under =
      [&](const std::string& base) -> absl::StatusOr<std::string> {
    ASSIGN_OR_RETURN(const std::string shelf, ShelfIn(base));
    const std::string place =
        JoinPath(JoinPath(shelf, subdirectory),
                 IsWithin(usual_path, base) ? PathBelow(usual_path, base)
                                            : PathBelow(usual_path, "/"));
    RETURN_IF_ERROR(MakeDirectories(std::string(ParentOf(place))));
    RETURN_IF_ERROR(Move(path, place).status());
    NoteRename(journal_.back());
    return place;
  };
  absl::StatusOr<std::string> place = move_under(session_.workspace.root());
  if (place.ok()) return place;
  // Another file system, or a read-only workspace: stay near the path, but out
  // of any directory that is hidden just now.
  std::string nearby(ParentOf(usual_path));
  while (!StampOf(nearby, Links::kFollow).value_or(Stamp()).is_directory()) {
    nearby = std::string(ParentOf(nearby));
  }
  return move_under(nearby);
}

absl::StatusOr<std::string> Displacer::ShelfIn(const std::string& base) {
  if (const auto found = shelves_.find(base); found != shelves_.end()) {
    return found->second;
  }
  const std::string own = JoinPath(base, kOwnDirectory);
  const std::string displaced = JoinPath(own, kDisplaced);
  RETURN_IF_ERROR(CheckNotALink(own));
  RETURN_IF_ERROR(CheckNotALink(displaced));
  const std::string shelf = JoinPath(
      displaced, absl::StrCat(absl::FormatTime("%Y%m%dT%H%M%SZ-", absl::Now(),
                                               absl::UTCTimeZone()),
                              absl::BytesToHexString(RandomBytes(4))));
  // Another step removes the directories above when it leaves them empty.
  absl::Status made;
  for (int attempt = 0; attempt < 20; ++attempt) {
    made = MakeDirectories(shelf, 0700);
    if (made.ok()) break;
  }
  RETURN_IF_ERROR(made);
  HideFromGit(own);
  return shelves_[base] = shelf;
}

void Displacer::RemoveEmptyShelves() {
  for (const auto& [base, shelf] : std::exchange(shelves_, {})) {
    const std::string own = JoinPath(base, kOwnDirectory);
    if (!RemoveEmptyDirectories(shelf) ||
        rmdir(JoinPath(own, kDisplaced).c_str()) != 0) {
      continue;
    }
    unlink(JoinPath(own, ".gitignore").c_str());
    if (rmdir(own.c_str()) != 0) HideFromGit(own);
  }
}

std::string DescribeDisplaced(const Workspace& workspace,
                              absl::Span<const std::string> places) {
  const std::string& first = places.front();
  return absl::StrCat("moved what was in the way to ",
                      Quote(IsWithin(first, workspace.root())
                                ? RelativePath(first, workspace.directory())
                                : first),
                      places.size() > 1
                          ? absl::StrCat(", with ", places.size() - 1, " more")
                          : "");
}

}  // namespace hasrun
