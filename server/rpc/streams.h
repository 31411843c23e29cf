// The streams that move one blob, for any API: a dialect gives its messages.
// Each reactor deletes itself.
#ifndef HASRUN_SERVER_RPC_STREAMS_H_
#define HASRUN_SERVER_RPC_STREAMS_H_

#include <memory>
#include <string>

#include "server/cache/cache.h"
#include "server/rpc/dispatcher.h"
#include "server/rpc/payload.h"

namespace hasrun {

// For one stream. Its methods are called one at a time.
class WriteDialect {
 public:
  struct Message {
    Payload payload;
    // Says that the blob is complete with it.
    bool last = false;
  };

  struct Target {
    // As Uploads::Begin gives it: null if the namespace has the blob.
    Upload* upload = nullptr;
    // If valid, a file with the whole blob, which takes the messages' place.
    Descriptor source;
  };

  virtual ~WriteDialect() = default;

  // These two give payloads that point into `bytes`. Only the first may wait on
  // disk.
  virtual absl::StatusOr<Target> Begin(const Dispatcher::Call& call,
                                       grpc::ByteBuffer& bytes,
                                       Message& first) = 0;
  virtual absl::StatusOr<Message> Continue(grpc::ByteBuffer& bytes) = 0;
  // `progress` is null if there was no need for an upload.
  virtual grpc::ByteBuffer Answer(const Uploads::Progress* progress) const = 0;
};

grpc::ServerReadReactor<grpc::ByteBuffer>* StartWriteStream(
    Cache& cache, Dispatcher& dispatcher, grpc::CallbackServerContext& context,
    const Method& method, std::unique_ptr<WriteDialect> dialect,
    grpc::ByteBuffer& response);

// What a reader asks for.
struct ReadPlan {
  Caller caller;
  Digest digest;
  // In the plain bytes, and within the blob. With zstd, `end` is the blob's.
  uint64_t offset = 0;
  uint64_t end = 0;
  // The response's fields that it will take.
  DataFields fields;
  // If not 0, one for the path of a file with the whole blob.
  int path_field = 0;
  Link link = Link::kPresumedFast;
};

struct ReadDialect {
  Method method;
  absl::StatusOr<ReadPlan> (*parse)(const Dispatcher::Call& call,
                                    const grpc::ByteBuffer& request);
  // For a blob that turns out to be damaged.
  absl::StatusCode damage_code;
};

grpc::ServerWriteReactor<grpc::ByteBuffer>* StartReadStream(
    Cache& cache, Dispatcher& dispatcher, grpc::CallbackServerContext& context,
    const ReadDialect& dialect, const grpc::ByteBuffer& request);

// What to presume of a caller's link, unless it is local.
inline Link LinkOf(const Caller& caller, Link presumed) {
  return caller.local ? Link::kLocal : presumed;
}

}  // namespace hasrun

#endif  // HASRUN_SERVER_RPC_STREAMS_H_
