#include "server/restore.h"

#include "common/status.h"
#include "common/text.h"
#include "common/units.h"
#include "server/admin/admin.h"
#include "server/data_directory.h"
#include "server/log/log.h"

namespace hasrun {

absl::Status RestoreBackup(const std::string& backup,
                           const std::string& directory) {
  RETURN_IF_ERROR(admin::CheckBackup(backup));
  v1::BackupResponse restored;
  RETURN_IF_ERROR(
      DataDirectory::Create(directory, [&](const std::string& path) {
        ASSIGN_OR_RETURN(restored, admin::Restore(backup, path));
        return absl::OkStatus();
      }));
  Log(Severity::kInfo,
      absl::StrCat("restored ", FormatSize(restored.size_bytes()), " to ",
                   Quote(directory), "; entries: ", restored.entries(),
                   ", damaged blobs left out: ", restored.damaged_blobs()));
  return absl::OkStatus();
}

}  // namespace hasrun
