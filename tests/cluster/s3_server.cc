#include "tests/cluster/s3_server.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "absl/time/clock.h"

namespace hasrun {

S3Server& S3Server::Get() {
  static S3Server server;
  return server;
}

S3Server::S3Server() {
  const pid_t self = getpid();
  const std::string address =
      absl::StrCat("127.", 1 + (self >> 16), ".", (self >> 8) % 256, ".",
                   self % 256, ":9000");
  const std::string secret = Hash::Of(scratch_.path()).ToString().substr(0, 32);
  const std::string data = scratch_ / "data";
  endpoint_ = "http://" + address;
  for (const char* name :
       {"AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3"})
    unsetenv(name);
  for (const auto& [name, value] :
       std::vector<std::pair<const char*, std::string>>{
           {"HOME", scratch_.path()},
           {"AWS_ENDPOINT_URL", endpoint_},
           {"AWS_REGION", "us-east-1"},
           {"AWS_ACCESS_KEY_ID", "hasrun"},
           {"AWS_SECRET_ACCESS_KEY", secret},
           {"MINIO_ROOT_USER", "hasrun"},
           {"MINIO_ROOT_PASSWORD", secret},
           {"MINIO_BROWSER", "off"},
           {"MINIO_UPDATE", "off"}}) {
    setenv(name, value.c_str(), 1);
  }
  process_ = fork();
  if (process_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    execlp("minio", "minio", "server", "--quiet", "--address", address.c_str(),
           data.c_str(), nullptr);
    _exit(127);
  }
  S3Config config = S3Config::FromEnvironment().value();
  client_ = std::make_unique<S3Client>(config);
  config.attempts = 1;
  S3Http http(config);
  while (true) {
    const absl::Status made = http.Send({"PUT", {"tests"}}).status();
    if (!absl::IsUnavailable(made)) {
      EXPECT_OK(made);
      return;
    }
    if (waitpid(process_, nullptr, WNOHANG) != 0) {
      std::cerr
          << "minio has exited, or isn't on PATH; use ./dev test cluster\n";
      std::abort();
    }
    absl::SleepFor(absl::Milliseconds(50));
  }
}

S3Server::~S3Server() {
  kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
}

BucketOptions S3Server::OptionsFor(const std::string& key) const {
  // A prefix may hold anything that a key can.
  return {.uri = "s3://tests/a b+é/" + Hash::Of(key).ToString().substr(0, 16),
          .endpoint = endpoint_};
}

S3Address S3Server::At(const BucketOptions& options, const std::string& key) {
  return S3Address::Parse(options.uri + "/" + key).value();
}

std::vector<std::string> S3Server::Keys(const BucketOptions& options) {
  std::vector<std::string> keys;
  const S3Address prefix = At(options);
  EXPECT_OK(client_->List(prefix, [&](const S3Object& object) {
    keys.push_back(object.address.key.substr(prefix.key.size()));
    return absl::OkStatus();
  }));
  return keys;
}

size_t S3Server::CountUploads(const BucketOptions& options) {
  size_t count = 0;
  EXPECT_OK(
      client_->ListUploads(At(options), [&](const S3Upload&, absl::Duration) {
        ++count;
        return absl::OkStatus();
      }));
  return count;
}

}  // namespace hasrun
