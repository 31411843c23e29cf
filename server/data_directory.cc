#include "server/data_directory.h"

#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "common/status.h"
#include "common/text.h"
#include "common/version.h"
#include "server/blobs/sync.h"

namespace hasrun {
namespace {

constexpr absl::string_view kFormatPrefix = "hasrun data directory ";
constexpr int kFormat = 2;

// What may be there before the first daemon has written the format.
bool MayComeFirst(absl::string_view name) {
  return name == "lock" || name == "format.new" || name == "lost+found" ||
         absl::StartsWith(name, "hasrund.");
}

// Returns whether the directory has been set up.
absl::StatusOr<bool> CheckFormat(const std::string& path) {
  // Listed first: whatever a racing daemon adds comes after its format file.
  ASSIGN_OR_RETURN(std::vector<std::string> names, ListDirectory(path));
  std::erase_if(names, MayComeFirst);
  if (names.empty()) return false;
  const std::string content = ReadFile(path + "/format", 100).value_or("");
  absl::string_view text = content;
  int format = 0;
  if (!absl::ConsumePrefix(&text, kFormatPrefix) ||
      !absl::SimpleAtoi(text, &format) || format < 1) {
    return FailedPrecondition(Quote(path), " holds ", Quote(names.front()),
                              " and is not a hasrun data directory; give --dir "
                              "an empty or new one");
  }
  if (format > kFormat) {
    return FailedPrecondition(Quote(path), " has format ", format,
                              ", and hasrund ", Version(), " reads format ",
                              kFormat, "; use a newer hasrund");
  }
  return true;
}

std::string FormatText() { return absl::StrCat(kFormatPrefix, kFormat, "\n"); }

absl::Status WriteFormat(const std::string& path) {
  return WriteSyncedFile(path, "format", FormatText());
}

}  // namespace

absl::StatusOr<DataDirectory> DataDirectory::Lock(const std::string& path) {
  RETURN_IF_ERROR(MakeSyncedDirectory(path));
  RETURN_IF_ERROR(CheckFormat(path).status());
  DataDirectory directory;
  ASSIGN_OR_RETURN(directory.lock_,
                   hasrun::Open(path + "/lock", O_RDWR | O_CREAT, 0600));
  if (flock(directory.lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return ERRNO_ERROR("locking ", Quote(path));
    return absl::AlreadyExistsError(
        absl::StrCat("another hasrund is using ", Quote(path),
                     "; stop it, or give --dir another directory"));
  }
  if (chmod(path.c_str(), 0700) != 0) {
    return ERRNO_ERROR("making ", Quote(path), " private");
  }
  std::error_code error;
  directory.path_ = std::filesystem::canonical(path, error);
  if (error) return SystemError(error.value(), "resolving ", Quote(path));
  return directory;
}

absl::StatusOr<DataDirectory> DataDirectory::Open(const std::string& path) {
  ASSIGN_OR_RETURN(DataDirectory directory, Lock(path));
  // A daemon that was killed may have made a directory and not synced its name.
  for (const char* parent : {"/..", "", "/blobs"}) {
    SyncPath(path + parent).IgnoreError();
  }
  // Format 1 lacks only packed copies, which its daemons would take for damage.
  if (ReadFile(path + "/format", 100).value_or("") != FormatText()) {
    RETURN_IF_ERROR(WriteFormat(path));
  }
  return directory;
}

absl::Status DataDirectory::Create(
    const std::string& path,
    absl::FunctionRef<absl::Status(const std::string&)> fill) {
  ASSIGN_OR_RETURN(const DataDirectory directory, Lock(path));
  ASSIGN_OR_RETURN(const bool set_up, CheckFormat(path));
  if (set_up) {
    return FailedPrecondition(
        Quote(path),
        " holds a store already; give --dir an empty or new directory");
  }
  RETURN_IF_ERROR(fill(directory.path()));
  return WriteFormat(path);
}

}  // namespace hasrun
