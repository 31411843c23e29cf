#include "server/index/ordered_renames.h"

#include <rocksdb/file_system.h>

#include <string>

namespace hasrun {
namespace {

class OrderedRenames final : public rocksdb::FileSystemWrapper {
 public:
  OrderedRenames() : FileSystemWrapper(rocksdb::FileSystem::Default()) {}

  const char* Name() const override { return "hasrun.OrderedRenames"; }

  rocksdb::IOStatus RenameFile(const std::string& from, const std::string& to,
                               const rocksdb::IOOptions& options,
                               rocksdb::IODebugContext* debug) override {
    std::unique_ptr<rocksdb::FSDirectory> directory;
    // RocksDB's paths all have a slash.
    rocksdb::IOStatus status = NewDirectory(to.substr(0, to.rfind('/') + 1),
                                            options, &directory, debug);
    if (status.ok()) status = directory->Fsync(options, debug);
    if (!status.ok()) return status;
    return FileSystemWrapper::RenameFile(from, to, options, debug);
  }
};

}  // namespace

std::unique_ptr<rocksdb::Env> NewEnvWithOrderedRenames() {
  return rocksdb::NewCompositeEnv(std::make_shared<OrderedRenames>());
}

}  // namespace hasrun
