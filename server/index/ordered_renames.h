#ifndef HASRUN_SERVER_INDEX_ORDERED_RENAMES_H_
#define HASRUN_SERVER_INDEX_ORDERED_RENAMES_H_

#include <rocksdb/env.h>

#include <memory>

namespace hasrun {

// RocksDB's usual environment, but a directory is synced before each rename in
// it. RocksDB commits by renaming a file to CURRENT, and syncs only afterwards.
// A power cut in between could keep that rename and lose the name of the new
// manifest, or of a table that it lists, and then the database wouldn't open.
std::unique_ptr<rocksdb::Env> NewEnvWithOrderedRenames();

}  // namespace hasrun

#endif  // HASRUN_SERVER_INDEX_ORDERED_RENAMES_H_
