#include "client/src/config/settings.h"

#include <unistd.h>

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/src/base/paths.h"
#include "client/src/config/compression_setting.h"
#include "client/src/config/directories.h"
#include "client/src/config/server_choice.h"
#include "common/status.h"
#include "common/text.h"
#include "common/toml_file.h"
#include "common/units.h"

namespace hasrun {
namespace {

enum class Source { kUser, kProject };

absl::Status ReadVariables(const toml::node& node, Variables& variables) {
  const toml::table* table = node.as_table();
  if (table == nullptr) {
    return InvalidArgument("it must be a table, such as { TZ = \"UTC\" }");
  }
  for (const auto& [key, value] : *table) {
    const std::string name(key.str());
    if (name.empty() || absl::StrContains(name, '=')) {
      return InvalidArgument(Quote(name), " can't be a variable's name");
    }
    const absl::StatusOr<std::string> text =
        value.is_integer() ? absl::StrCat(value.as_integer()->get())
                           : AsString(value);
    RETURN_IF_ERROR(Annotate(text.status(), Quote(name)));
    variables[name] = *text;
  }
  return absl::OkStatus();
}

absl::Status ApplyRunKey(absl::string_view key, const toml::node& node,
                         const Workspace& workspace, RunSettings& run) {
  if (key == "observe") {
    ASSIGN_OR_RETURN(run.observe, AsBool(node));
  } else if (key == "allow_network") {
    ASSIGN_OR_RETURN(run.allow_network, AsBool(node));
  } else if (key == "system") {
    ASSIGN_OR_RETURN(const std::string system, AsString(node));
    if (system != "content" && system != "release") {
      return InvalidArgument("it must be \"content\" or \"release\"");
    }
    run.system_by_release = system == "release";
  } else if (key == "ignore") {
    std::vector<std::string> patterns;
    RETURN_IF_ERROR(AppendStrings(node, patterns));
    for (const std::string& pattern : patterns) {
      run.ignore.push_back(AbsolutePattern(pattern, workspace.root()));
    }
  } else if (key == "ignore_env") {
    return AppendStrings(node, run.ignore_env);
  } else if (key == "only_env") {
    return AppendStrings(node, run.only_env.emplace());
  } else if (key == "env") {
    return ReadVariables(node, run.env);
  } else {
    return InvalidArgument(
        "there is no such key; the keys are server, namespace, "
        "private_max_size, observe, allow_network, system, ignore, "
        "ignore_env, only_env and env");
  }
  return absl::OkStatus();
}

absl::Status ApplyKey(absl::string_view key, const toml::node& node,
                      Source source, const Workspace& workspace,
                      Settings& settings) {
  ServerSettings& server = settings.server;
  if (key == "namespace") {
    ASSIGN_OR_RETURN(server.namespace_name, AsString(node));
  } else if (key == "private_max_size") {
    if (source == Source::kProject) {
      return InvalidArgument("it belongs in your own config, not a project's");
    }
    ASSIGN_OR_RETURN(const std::string size, AsString(node));
    ASSIGN_OR_RETURN(server.private_max_size_bytes, ParseSize(size));
  } else {
    return ApplyRunKey(key, node, workspace, settings.run);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> AsAddresses(const toml::node& node) {
  if (!node.is_array()) return AsString(node);
  std::vector<std::string> addresses;
  RETURN_IF_ERROR(AppendStrings(node, addresses));
  return absl::StrJoin(addresses, ",");
}

absl::Status ApplyFile(const std::string& path, Source source,
                       const Workspace& workspace, Settings& settings,
                       NamedServers& servers) {
  const absl::Status status =
      ReadTomlFile(path, [&](const std::string& key, const toml::node& node) {
        if (key != "server")
          return ApplyKey(key, node, source, workspace, settings);
        if (source == Source::kProject) {
          servers.project_origin = DescribeKey(path, key, node);
        }
        auto& address =
            source == Source::kProject ? servers.by_project : servers.by_user;
        ASSIGN_OR_RETURN(address, AsAddresses(node));
        return absl::OkStatus();
      });
  return absl::IsNotFound(status) ? absl::OkStatus() : status;
}

void ApplyVariable(const char* name, std::string& setting) {
  std::string value = GetVariable(name);
  absl::StripAsciiWhitespace(&value);
  if (!value.empty()) setting = std::move(value);
}

std::string EscapeGlob(absl::string_view path) {
  return absl::StrReplaceAll(
      path, {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}});
}

}  // namespace

absl::StatusOr<Settings> LoadSettings(const Workspace& workspace,
                                      const std::string& server) {
  Settings settings;
  NamedServers servers{.by_caller = server};
  if (const std::string user = JoinPath(ConfigDirectory(), "config.toml");
      access(user.c_str(), F_OK) == 0) {
    RETURN_IF_ERROR(
        ApplyFile(user, Source::kUser, workspace, settings, servers));
  }
  if (workspace.marked()) {
    RETURN_IF_ERROR(ApplyFile(JoinPath(workspace.root(), kProjectFile),
                              Source::kProject, workspace, settings, servers));
  }
  RETURN_IF_ERROR(ChooseServer(servers, settings.server));
  RETURN_IF_ERROR(CompressionSetting().status());
  ApplyVariable("HASRUN_NAMESPACE", settings.server.namespace_name);
  return settings;
}

std::string AbsolutePattern(absl::string_view pattern, absl::string_view base) {
  if (IsWithin(pattern, "~")) {
    return CleanPath(
        JoinPath(EscapeGlob(HomeDirectory()), PathBelow(pattern, "~")));
  }
  for (; IsWithin(pattern, ".."); pattern = PathBelow(pattern, "..")) {
    base = ParentOf(base);
  }
  return CleanPath(JoinPath(EscapeGlob(base), pattern));
}

}  // namespace hasrun
