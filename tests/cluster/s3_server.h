#ifndef HASRUN_TESTS_CLUSTER_S3_SERVER_H_
#define HASRUN_TESTS_CLUSTER_S3_SERVER_H_

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "common/s3/client.h"
#include "server/blobs/bucket/options.h"
#include "tests/support/testing.h"

namespace hasrun {

// A MinIO on loopback, for all the tests of a process.
class S3Server {
 public:
  static S3Server& Get();
  ~S3Server();

  // With a prefix that depends on `key` alone.
  BucketOptions OptionsFor(const std::string& key) const;
  S3Client& client() { return *client_; }

  static S3Address At(const BucketOptions& options,
                      const std::string& key = "");
  // Those below the prefix, without it.
  std::vector<std::string> Keys(const BucketOptions& options);
  size_t CountUploads(const BucketOptions& options);

 private:
  S3Server();

  ScratchDirectory scratch_;
  std::string endpoint_;
  pid_t process_ = 0;
  std::unique_ptr<S3Client> client_;
};

}  // namespace hasrun

#endif  // HASRUN_TESTS_CLUSTER_S3_SERVER_H_
