#include "server/restore.h"

#include "common/status.h"
#include "common/text.h"
#include "common/units.h"
#include "server/admin/admin.h"
#include "server/auth/tokens.h"
#include "server/data_directory.h"
#include "server/index/rocks_index.h"
#include "server/log/log.h"

namespace hasrun {
namespace {

absl::StatusOr<size_t> DropTokens(const std::string& directory) {
  ASSIGN_OR_RETURN(const auto index, OpenRocksIndex(directory + "/index", {}));
  Tokens tokens(*index, absl::Now);
  RETURN_IF_ERROR(tokens.Load());
  return tokens.Revoke([](const v1::Token&) { return true; });
}

}  // namespace

absl::Status RestoreBackup(const std::string& backup,
                           const std::string& directory, OldTokens tokens) {
  RETURN_IF_ERROR(admin::CheckBackup(backup));
  v1::BackupResponse restored;
  size_t dropped = 0;
  RETURN_IF_ERROR(
      DataDirectory::Create(directory, [&](const std::string& path) {
        ASSIGN_OR_RETURN(restored, admin::Restore(backup, path));
        if (tokens == OldTokens::kDrop) {
          ASSIGN_OR_RETURN(dropped, DropTokens(path));
        }
        return absl::OkStatus();
      }));
  Log(Severity::kInfo,
      absl::StrCat("restored ", FormatSize(restored.size_bytes()), " to ",
                   Quote(directory), "; entries: ", restored.entries(),
                   ", damaged blobs left out: ", restored.damaged_blobs()));
  if (dropped > 0) {
    Log(Severity::kWarning,
        absl::StrCat("tokens left out, since some may have been revoked after "
                     "the backup: ",
                     dropped,
                     "; make new ones with 'hasrun admin token create' on the "
                     "daemon's socket, or restore with --keep-tokens"));
  }
  return absl::OkStatus();
}

}  // namespace hasrun
