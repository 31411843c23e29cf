#ifndef HASRUN_SERVER_RPC_TREE_STREAM_H_
#define HASRUN_SERVER_RPC_TREE_STREAM_H_

#include "server/cache/blobs.h"
#include "server/rpc/dispatcher.h"

namespace hasrun {

// Serves the Remote Execution API's GetTree. The reactor deletes itself.
grpc::ServerWriteReactor<grpc::ByteBuffer>* StartTreeStream(
    Blobs& blobs, Dispatcher& dispatcher, grpc::CallbackServerContext& context,
    const grpc::ByteBuffer& request);

}  // namespace hasrun

#endif  // HASRUN_SERVER_RPC_TREE_STREAM_H_
