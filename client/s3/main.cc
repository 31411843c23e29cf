// hasrun-s3: moves objects for the client that started it, which is at the
// other end of standard input. It ends when that does.
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <future>
#include <iostream>
#include <utility>

#include "client/src/local/stamp.h"
#include "client/src/outside/helper_protocol.h"
#include "common/files.h"
#include "common/limits.h"
#include "common/parallel.h"
#include "common/s3/client.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

using Type = HelperMessage::Type;

absl::Status ChangedMeanwhile(const ObjectFile& file) {
  return FailedPrecondition(Quote(file.path), " changed meanwhile");
}

absl::Status ReadExactly(const ObjectFile& file, int fd, uint64_t offset,
                         absl::Span<char> buffer) {
  const absl::StatusOr<size_t> count = ReadAt(fd, offset, buffer);
  RETURN_IF_ERROR(Annotate(count.status(), Quote(file.path)));
  return *count == buffer.size() ? absl::OkStatus() : ChangedMeanwhile(file);
}

class ObjectMover {
 public:
  explicit ObjectMover(S3Config config) : client_(std::move(config)) {}

  // Reports progress meanwhile, and gives up if the client has gone.
  HelperMessage Serve(HelperMessage request) {
    auto work = std::async(std::launch::async, [&] { return Do(request); });
    while (work.wait_for(std::chrono::milliseconds(100)) !=
           std::future_status::ready) {
      pollfd end = {STDIN_FILENO, POLLRDHUP, 0};
      if (poll(&end, 1, 0) > 0 ||
          !SendHelperMessage(STDIN_FILENO,
                             {Type::kProgress, {}, moved_bytes_.exchange(0)})
               .ok()) {
        client_.Cancel();
      }
    }
    return {Type::kReply, std::move(request.files), moved_bytes_.exchange(0),
            work.get(), client_.config().endpoint};
  }

 private:
  absl::Status Do(HelperMessage& request) {
    std::vector<ObjectFile>& files = request.files;
    if (request.type == Type::kLook) {
      return Look(std::exchange(files, {}).at(0).object.address, files);
    }
    // A large object has parallel parts of its own.
    const bool large = std::ranges::any_of(files, [](const ObjectFile& file) {
      return file.object.size_bytes > 4 * S3Client::kPartBytes;
    });
    const size_t at_once = large ? 4 : 16;
    if (request.type == Type::kDownload) {
      return ParallelFor(files.size(), at_once,
                         [&](size_t i) { return Download(files[i]); });
    }
    std::vector<ObjectFile> wanted = files;
    for (ObjectFile& file : files) file.object.etag.clear();
    return ParallelFor(files.size(), at_once, [&](size_t i) {
      ASSIGN_OR_RETURN(files[i].object, Upload(wanted[i]));
      return absl::OkStatus();
    });
  }

  absl::Status Look(const S3Address& address, std::vector<ObjectFile>& found) {
    if (address.is_prefix()) {
      return client_.List(address, [&](S3Object object) {
        found.push_back({std::move(object)});
        if (found.size() <= limits::kTreeNodes) return absl::OkStatus();
        return InvalidArgument(Quote(address.ToString()),
                               " is past the limit of ", limits::kTreeNodes,
                               " objects");
      });
    }
    ASSIGN_OR_RETURN(std::optional<S3Object> object, client_.Head(address));
    if (!object) return client_.CheckBucket(address.bucket);
    found.push_back({*std::move(object)});
    return absl::OkStatus();
  }

  absl::Status Download(ObjectFile& file) {
    ASSIGN_OR_RETURN(Descriptor out,
                     Open(file.path, O_RDWR | O_CREAT | O_EXCL));
    const auto write = [&](uint64_t offset, absl::string_view bytes) {
      moved_bytes_ += bytes.size();
      while (!bytes.empty()) {
        const ssize_t count = pwrite(out.get(), bytes.data(), bytes.size(),
                                     static_cast<off_t>(offset));
        if (count < 0) return ERRNO_ERROR("writing ", Quote(file.path));
        bytes.remove_prefix(count);
        offset += count;
      }
      return absl::OkStatus();
    };
    ASSIGN_OR_RETURN(
        file.digest,
        client_.Download(file.object, write,
                         [&](uint64_t offset, absl::Span<char> buffer) {
                           return ReadExactly(file, out.get(), offset, buffer);
                         }));
    return out.Close();
  }

  absl::StatusOr<S3Object> Upload(const ObjectFile& file) {
    Descriptor in;
    if (!file.digest.empty()) {
      ASSIGN_OR_RETURN(in, Open(file.path, O_RDONLY | O_NONBLOCK));
    }
    const auto read = [&](uint64_t offset, absl::Span<char> buffer) {
      moved_bytes_ += buffer.size();
      RETURN_IF_ERROR(ReadExactly(file, in.get(), offset, buffer));
      // Other bytes must never come to stand under the file's digest.
      ASSIGN_OR_RETURN(const Stamp now, StampOf(in.get()));
      return now.changed_nanos == file.changed_nanos ? absl::OkStatus()
                                                     : ChangedMeanwhile(file);
    };
    return client_.Upload(file.object.address, file.digest, read,
                          file.object.etag);
  }

  S3Client client_;
  std::atomic<uint64_t> moved_bytes_ = 0;
};

void ServeClient() {
  const absl::StatusOr<S3Config> config = S3Config::FromEnvironment();
  ObjectMover mover(config.value_or(S3Config()));
  while (true) {
    absl::StatusOr<HelperMessage> request =
        ReceiveHelperMessage(STDIN_FILENO, absl::OkStatus);
    if (!request.ok()) return;
    SendHelperMessage(STDIN_FILENO,
                      config.ok() ? mover.Serve(*std::move(request))
                                  : HelperMessage{.status = config.status()})
        .IgnoreError();
  }
}

}  // namespace
}  // namespace hasrun

int main(int argc, char** /*argv*/) {
  if (argc > 1 || isatty(STDIN_FILENO) != 0) {
    std::cerr << "hasrun starts this program itself, for s3:// addresses\n";
    return 2;
  }
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // These reach the client too, and then there are parts to withdraw. Unlike
  // ignoring them, a handler doesn't pass to a credential_process.
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    std::signal(signal, [](int) {});
  }
  hasrun::ServeClient();
  return 0;
}
