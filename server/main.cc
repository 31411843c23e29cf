#include <CLI/CLI.hpp>
#include <exception>
#include <string>

#include "common/units.h"
#include "common/version.h"
#include "server/log/log.h"
#include "server/process.h"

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
  AddParsed(app, "--idle-exit", options.idle_exit, ParseDuration,
            "Exit after this long without a call, such as 10m")
      ->type_name("DURATION");
}

int Main(int argc, char** argv) {
  CLI::App app("The daemon of hasrun, a shared cache for pipeline steps.",
               "hasrund");
  DaemonOptions options;
  AddFlags(app, options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  const absl::Status status = RunDaemon(options);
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
