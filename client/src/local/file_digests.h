#ifndef HASRUN_CLIENT_SRC_LOCAL_FILE_DIGESTS_H_
#define HASRUN_CLIENT_SRC_LOCAL_FILE_DIGESTS_H_

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "absl/types/span.h"
#include "client/src/base/activity.h"
#include "client/src/base/file_system.h"
#include "client/src/base/text_search.h"
#include "client/src/local/local_store.h"
#include "client/src/local/stamp.h"
#include "hasrun/digest.h"

namespace hasrun {

// Stands for the output that a file was written as; 0 for the user's files.
using Owner = uint64_t;
Owner OwnerOf(absl::string_view output_path);

// A regular file, or a symlink whose content is its target.
struct LocalFile {
  std::string path;
  Stamp stamp;

  Digest digest;
  // Set only while the file is unedited.
  Owner owner = 0;
  // Whether an unchanged stamp will prove unchanged content.
  bool settled = false;
  bool open_for_writing = false;
  // Only a pointer is here. The digest is known, and the stamp is made up.
  bool lazy = false;
  // Why there is no digest. Aborted: the file changed under us.
  absl::Status status;
};

// Gives files their digests, and reads each only once while it is unchanged.
// Thread-safe.
class FileDigests {
 public:
  FileDigests(LocalStore& store, Activity& activity)
      : store_(store), activity_(activity) {}

  // Each file comes with its path and stamp, and leaves with the rest.
  void Identify(absl::Span<LocalFile> files);

  // For files that a step has just written, which come with their owner too.
  // Reads them all, and searches their content on the way.
  void IdentifyOutputs(absl::Span<LocalFile> files, TextSearch& search);

  // For complete files whose digests are known, because we wrote them.
  void Remember(absl::Span<const LocalFile> files);

  // Keeps what is known of a file across a rename or a touch of ours.
  void NoteRestamp(const Stamp& before, const Stamp& after);

  // Whether files on this device can be trusted to show every write.
  bool ShowsEveryWrite(const Stamp& stamp, const std::string& path);

 private:
  void HashAll(absl::Span<LocalFile* const> files, TextSearch* search);
  absl::Status HashOne(LocalFile& file, TextSearch* search);
  FileSystem FileSystemOf(const Stamp& stamp, const std::string& path)
      ABSL_LOCKS_EXCLUDED(mu_);

  LocalStore& store_;
  Activity& activity_;
  absl::Mutex mu_;
  absl::flat_hash_map<uint64_t, FileSystem> devices_ ABSL_GUARDED_BY(mu_);
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_LOCAL_FILE_DIGESTS_H_
