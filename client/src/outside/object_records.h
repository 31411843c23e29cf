// What is known of the content of outside objects, without reading them.
#ifndef HASRUN_CLIENT_SRC_OUTSIDE_OBJECT_RECORDS_H_
#define HASRUN_CLIENT_SRC_OUTSIDE_OBJECT_RECORDS_H_

#include <optional>
#include <string>

#include "absl/types/span.h"
#include "client/src/local/local_store.h"
#include "common/s3_object.h"
#include "hasrun/ref.h"

namespace hasrun {

class Connection;

struct SeenObject {
  S3Object object;
  // Unset if nobody has recorded this version.
  std::optional<Digest> digest;
  // Whether hasrun wrote this version, and so may replace it.
  bool written = false;
  // Of a small object, as SketchText gives it.
  std::string sketch;
};

// A record is a ref in the namespace. This host keeps a copy, for a reader and
// for when the cache is down, so neither call fails. Thread-safe.
class ObjectRecords {
 public:
  ObjectRecords(Connection& connection, LocalStore& store)
      : connection_(connection), store_(store) {}

  // Fills in what is on record.
  void Recall(const std::string& endpoint, absl::Span<SeenObject> objects);
  // Each must have its digest.
  void Record(const std::string& endpoint, absl::Span<const SeenObject> objects,
              IfBound if_bound);

 private:
  Connection& connection_;
  LocalStore& store_;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_OUTSIDE_OBJECT_RECORDS_H_
