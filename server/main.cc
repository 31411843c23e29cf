#include <CLI/CLI.hpp>
#include <exception>
#include <iostream>
#include <string>

#include "common/status.h"
#include "common/text.h"
#include "common/version.h"
#include "server/backends.h"
#include "server/config/config_file.h"
#include "server/config/init.h"
#include "server/log/log.h"
#include "server/migrate.h"
#include "server/process.h"
#include "server/restore.h"

namespace hasrun {
namespace {

constexpr int kFailure = 1;
constexpr int kUsageError = 2;
constexpr int kDirectoryInUse = 3;

void AddSettingFlags(CLI::App& app, GivenSettings& given) {
  for (const Setting& setting : AllSettings()) {
    const auto take = [&given, &setting](const CLI::results_t& values) {
      given[setting.key] = {values, setting.Flag()};
      return true;
    };
    if (setting.kind == Setting::Kind::kSwitch) {
      app.add_flag_callback(
             setting.Flag(), [take] { take({"true"}); }, setting.help)
          ->disable_flag_override();
      continue;
    }
    app.add_option(setting.Flag(), take, setting.help)
        ->type_name(setting.value_name)
        ->multi_option_policy(setting.kind == Setting::Kind::kAddresses
                                  ? CLI::MultiOptionPolicy::TakeAll
                                  : CLI::MultiOptionPolicy::TakeLast);
  }
}

int Fail(const absl::Status& status) {
  Log(Severity::kError, status.message());
  return absl::IsAlreadyExists(status)     ? kDirectoryInUse
         : absl::IsInvalidArgument(status) ? kUsageError
                                           : kFailure;
}

int Init(const GivenSettings& flags, const std::string& user) {
  const absl::StatusOr<JoinString> join = Initialise(flags, user);
  if (!join.ok()) return Fail(join.status());
  const std::string directory = Printable(flags.at("dir").texts.back());
  std::cerr << "Wrote " << directory << "/" << kConfigName
            << ". Start the daemon with: hasrund --dir " << directory
            << "\nThen give this to 'hasrun login'. It is the admin's token, "
               "and is shown only once:\n";
  std::cout << join->ToString() << std::endl;
  return std::cout ? 0 : kFailure;
}

absl::StatusOr<DaemonOptions> LoadOptions(const GivenSettings& flags,
                                          const std::string& config_path) {
  ASSIGN_OR_RETURN(const GivenSettings given,
                   AddConfigFile(flags, config_path));
  return Interpret(given);
}

int Main(int argc, char** argv) {
  CLI::App app("The daemon of hasrun, a shared cache for pipeline steps.",
               "hasrund");
  app.set_version_flag("--version", std::string("hasrund ") + Version());
  GivenSettings flags;
  AddSettingFlags(app, flags);
  std::string config_path;
  CLI::Option* config =
      app.add_option("--config", config_path,
                     "Read settings from here (default: DIR/hasrund.toml)")
          ->type_name("FILE");

  CLI::App& init = *app.add_subcommand(
      "init", "Set up DIR for a team: a config, a certificate, an admin token");
  init.excludes(config);
  AddSettingFlags(init, flags);
  std::string user = "admin";
  init.add_option("--user", user, "The admin's name (default: admin)")
      ->type_name("NAME");

  CLI::App& restore =
      *app.add_subcommand("restore", "Make DIR from a backup, and exit")
           ->fallthrough();
  std::string backup;
  restore.add_option("--from", backup, "What `hasrun admin backup` wrote")
      ->required()
      ->type_name("DIR");
  OldTokens tokens = OldTokens::kDrop;
  restore.add_flag_callback(
      "--keep-tokens", [&] { tokens = OldTokens::kKeep; },
      "Accept the backup's tokens, even those that were revoked since");
  CLI::App& migrate =
      *app.add_subcommand(
              "migrate", "Copy a single daemon's store into this one, and exit")
           ->fallthrough();
  std::string source;
  migrate
      .add_option("--from", source, "Its data directory, which is only read")
      ->required()
      ->type_name("DIR");
  const CLI::App& adopt =
      *app.add_subcommand(
              "adopt",
              "Give the bucket to an index that was restored, and exit")
           ->fallthrough();
  app.require_subcommand(0, 1);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  if (init.parsed()) return Init(flags, user);
  const absl::StatusOr<DaemonOptions> options = LoadOptions(flags, config_path);
  if (!options.ok()) return Fail(options.status());
  SetLogFormat(options->log_format);
  const absl::Status status =
      restore.parsed()   ? RestoreBackup(backup, options->directory, tokens)
      : migrate.parsed() ? MigrateStore(source, *options)
      : adopt.parsed()   ? Adopt(*options)
                         : RunDaemon(*options);
  return status.ok() ? 0 : Fail(status);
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
