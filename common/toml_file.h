// Config files, read so that each mistake is named with its line and key.
#ifndef HASRUN_COMMON_TOML_FILE_H_
#define HASRUN_COMMON_TOML_FILE_H_

#include <toml++/toml.h>

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace hasrun {

// Calls `apply` for each top-level key. Its error, like one of syntax, comes
// back as "PATH:LINE: KEY: ...". NotFound if the file is absent.
absl::Status ReadTomlFile(
    const std::string& path,
    absl::FunctionRef<absl::Status(const std::string& key, const toml::node&)>
        apply);

// "PATH:LINE: KEY", for an error that shows only later.
std::string DescribeKey(const std::string& path, absl::string_view key,
                        const toml::node& node);

absl::StatusOr<std::string> AsString(const toml::node& node);
absl::StatusOr<bool> AsBool(const toml::node& node);
absl::Status AppendStrings(const toml::node& node,
                           std::vector<std::string>& list);

}  // namespace hasrun

#endif  // HASRUN_COMMON_TOML_FILE_H_
