// The streaming calls of the Blobs service. Each reactor deletes itself.
#ifndef HASRUN_SERVER_RPC_BLOBS_STREAMS_H_
#define HASRUN_SERVER_RPC_BLOBS_STREAMS_H_

#include "server/rpc/streams.h"

namespace hasrun {

grpc::ServerReadReactor<grpc::ByteBuffer>* StartBlobsWrite(
    Cache& cache, Dispatcher& dispatcher, grpc::CallbackServerContext& context,
    grpc::ByteBuffer& response);

grpc::ServerWriteReactor<grpc::ByteBuffer>* StartBlobsRead(
    Cache& cache, Dispatcher& dispatcher, grpc::CallbackServerContext& context,
    const grpc::ByteBuffer& request);

}  // namespace hasrun

#endif  // HASRUN_SERVER_RPC_BLOBS_STREAMS_H_
