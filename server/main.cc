#include <CLI/CLI.hpp>
#include <exception>
#include <string>

#include "common/units.h"
#include "common/version.h"
#include "server/cache/policy.h"
#include "server/log/log.h"
#include "server/process.h"
#include "server/restore.h"

namespace hasrun {
namespace {

constexpr int kFailure = 1;
constexpr int kUsageError = 2;
constexpr int kDirectoryInUse = 3;

// A flag whose text `parse` turns into `value`.
template <typename Value, typename Parser>
CLI::Option* AddParsed(CLI::App& app, const std::string& name, Value& value,
                       Parser parse, const std::string& help) {
  return app.add_option_function<std::string>(
      name,
      [name, &value, parse](const std::string& text) {
        const auto parsed = parse(text);
        if (!parsed.ok()) {
          throw CLI::ValidationError(name,
                                     std::string(parsed.status().message()));
        }
        value = *parsed;
      },
      help);
}

void AddFlags(CLI::App& app, DaemonOptions& options) {
  app.set_version_flag("--version", std::string("hasrund ") + Version());
  app.add_option("--dir", options.directory,
                 "The data directory, which is created if it is absent")
      ->required()
      ->type_name("DIR");
  app.add_option("--listen", options.rpc.listen,
                 "Where to listen; may be repeated (default: unix:DIR/socket)")
      ->allow_extra_args(false)
      ->type_name("unix:PATH|HOST:PORT");
  app.add_flag("--insecure", options.rpc.insecure,
               "Serve TCP to anyone, without encryption");
  AddParsed(app, "--max-size", options.cache.eviction.max_size_bytes, ParseSize,
            "What the data directory may take on disk, such as 500G")
      ->type_name("SIZE");
  AddParsed(
      app, "--min-free", options.cache.eviction.min_free_bytes, ParseSize,
      "What to leave free on the disk (default: 1G, less on a small disk)")
      ->type_name("SIZE");
  AddParsed(app, "--max-age", options.cache.eviction.max_age, ParseDuration,
            "Evict results that go unused for this long, such as 90d")
      ->type_name("DURATION");
  AddParsed(app, "--eviction-policy", options.cache.eviction.policy,
            ParseEvictionPolicy,
            "What to keep: what saves most compute per byte (default), or what "
            "was used last")
      ->type_name("cost|lru");
  AddParsed(app, "--idle-exit", options.idle_exit, ParseDuration,
            "Exit after this long without a call, such as 10m")
      ->type_name("DURATION");
}

int Main(int argc, char** argv) {
  CLI::App app("The daemon of hasrun, a shared cache for pipeline steps.",
               "hasrund");
  DaemonOptions options;
  AddFlags(app, options);
  std::string backup;
  CLI::App* restore =
      app.add_subcommand("restore", "Make DIR from a backup, and exit")
          ->fallthrough();
  restore->add_option("--from", backup, "What `hasrun admin backup` wrote")
      ->required()
      ->type_name("DIR");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  const absl::Status status =
      *restore ? RestoreBackup(backup, options.directory) : RunDaemon(options);
  if (status.ok()) return 0;
  Log(Severity::kError, status.message());
  return absl::IsAlreadyExists(status) ? kDirectoryInUse : kFailure;
}

}  // namespace
}  // namespace hasrun

int main(int argc, char** argv) {
  try {
    return hasrun::Main(argc, argv);
  } catch (const std::exception& error) {
    hasrun::Log(hasrun::Severity::kError, error.what());
    return hasrun::kFailure;
  }
}
