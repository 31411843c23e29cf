// Where the store is and who calls it, as AWS's own tools would find out.
#ifndef HASRUN_COMMON_S3_CONFIG_H_
#define HASRUN_COMMON_S3_CONFIG_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace hasrun {

struct S3Credentials {
  // Empty for none: requests are then unsigned, as public buckets allow.
  std::string access_key_id;
  std::string secret_access_key;
  std::string session_token;
  absl::Time expiry = absl::InfiniteFuture();
};

struct S3Config {
  // From the AWS_* variables, and the profile in ~/.aws/credentials and
  // ~/.aws/config. Asks no metadata service. InvalidArgument names the setting.
  static absl::StatusOr<S3Config> FromEnvironment();

  // Such as "https://host:9000"; empty for AWS.
  std::string endpoint;
  std::string region = "us-east-1";
  // Whether an endpoint wants the bucket in its host's name. AWS always does.
  bool virtual_hosts = false;
  std::string ca_bundle;
  int attempts = 5;
  // An attempt fails if no byte moves for this long.
  absl::Duration stall = absl::Seconds(60);
  // No attempt follows one that failed this long after the first failure.
  absl::Duration patience = absl::InfiniteDuration();

  S3Credentials credentials;
  // If set, a shell command that gives the credentials instead.
  std::string credential_process;
};

// Runs it, and reads the JSON that it prints. No error holds any of that.
absl::StatusOr<S3Credentials> RunCredentialProcess(const std::string& command);

}  // namespace hasrun

#endif  // HASRUN_COMMON_S3_CONFIG_H_
