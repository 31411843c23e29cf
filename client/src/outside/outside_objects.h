#ifndef HASRUN_CLIENT_SRC_OUTSIDE_OUTSIDE_OBJECTS_H_
#define HASRUN_CLIENT_SRC_OUTSIDE_OUTSIDE_OBJECTS_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "client/src/outside/helper.h"
#include "client/src/outside/object_records.h"
#include "hasrun/entry.h"

namespace hasrun {

// What stood at an address: one object or none, or all under a prefix.
struct Survey {
  S3Address address;
  std::string endpoint;
  std::vector<SeenObject> objects;

  bool AllKnown() const;
  // Once they are: names the whole as a file, or as the tree that `tree` gets.
  // FailedPrecondition: the keys can't all be paths.
  absl::StatusOr<Output> ToOutput(std::string& tree) const;
};

// The user's objects in S3, by their content. The store is reached with the
// user's own credentials. Thread-safe.
class OutsideObjects {
 public:
  // An output's objects, as they were last seen.
  struct Located {
    Digest digest;
    std::string tree;
    absl::flat_hash_map<Digest, SeenObject> sources;
    // Files that were read just now to hash them, and may be taken.
    absl::flat_hash_map<Digest, std::string> copies;
  };

  OutsideObjects(Connection& connection, LocalStore& store, Activity& activity)
      : helper_(activity), records_(connection, store) {}

  // One HEAD or one listing, with the digests that are on record.
  absl::StatusOr<Survey> Look(const S3Address& address);

  // Reads these of the survey's objects into new files in `directory`, and
  // gives and records their digests. Returns the files by their content.
  absl::StatusOr<absl::flat_hash_map<Digest, std::string>> Learn(
      const Survey& survey, absl::Span<SeenObject* const> objects,
      const std::string& directory);

  // Names a survey whose digests are all known, and keeps it for Locate.
  absl::StatusOr<Output> Adopt(
      const Survey& survey,
      absl::flat_hash_map<Digest, std::string> copies = {});

  // Asks the store whether it still has an outside output. Reads no object.
  // DataLoss: it has changed or is gone.
  absl::Status Check(const Output& output);
  // As Check, but takes the last answer for its address if that fits.
  absl::StatusOr<std::shared_ptr<const Located>> Locate(const Output& output);

  // Creates each path. DataLoss: its object no longer has that digest.
  absl::Status Download(const Output& output, std::vector<ObjectFile> files);
  // As HelperMessage's kUpload. Returns the objects that were written, which
  // are on record. Aborted: someone else has just written one.
  absl::StatusOr<std::vector<SeenObject>> Upload(std::vector<ObjectFile> files);

 private:
  void Forget(const Output& output) ABSL_LOCKS_EXCLUDED(mutex_);

  S3Helper helper_;
  ObjectRecords records_;
  absl::Mutex mutex_;
  // By address.
  absl::flat_hash_map<std::string, std::shared_ptr<const Located>> located_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_OUTSIDE_OUTSIDE_OBJECTS_H_
