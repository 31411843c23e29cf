#ifndef HASRUN_CLIENT_SRC_BASE_FILE_SYSTEM_H_
#define HASRUN_CLIENT_SRC_BASE_FILE_SYSTEM_H_

#include <string>

namespace hasrun {

// kOther covers network and cluster file systems, and any that we don't know.
enum class FileSystem { kLocalDisk, kInMemory, kOther };

FileSystem FileSystemAt(const std::string& path);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_BASE_FILE_SYSTEM_H_
