// The streaming calls of the Blobs service. Each reactor deletes itself.
#ifndef HASRUN_SERVER_RPC_STREAMS_H_
#define HASRUN_SERVER_RPC_STREAMS_H_

#include "server/cache/cache.h"
#include "server/rpc/dispatcher.h"

namespace hasrun {

grpc::ServerReadReactor<grpc::ByteBuffer>* StartWriteStream(
    Cache& cache, Dispatcher& dispatcher, grpc::CallbackServerContext& context,
    grpc::ByteBuffer& response);

grpc::ServerWriteReactor<grpc::ByteBuffer>* StartReadStream(
    Cache& cache, Dispatcher& dispatcher, grpc::CallbackServerContext& context,
    const grpc::ByteBuffer& request);

}  // namespace hasrun

#endif  // HASRUN_SERVER_RPC_STREAMS_H_
