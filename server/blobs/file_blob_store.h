#ifndef HASRUN_SERVER_BLOBS_FILE_BLOB_STORE_H_
#define HASRUN_SERVER_BLOBS_FILE_BLOB_STORE_H_

#include <memory>
#include <string>

#include "server/blobs/blob_store.h"

namespace hasrun {

// Keeps each copy as a file under the absolute path `directory`, in blobs/,
// uploads/ and damaged/, which it creates.
absl::StatusOr<std::unique_ptr<BlobStore>> OpenFileBlobStore(
    const std::string& directory);

}  // namespace hasrun

#endif  // HASRUN_SERVER_BLOBS_FILE_BLOB_STORE_H_
