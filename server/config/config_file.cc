#include "server/config/config_file.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <sstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "common/status.h"
#include "common/text.h"
#include "common/toml_file.h"

namespace hasrun {
namespace {

using Texts = std::vector<std::string>;

std::string Resolve(const std::filesystem::path& base,
                    const std::string& path) {
  return path.empty() ? "" : path == "." ? base : base / path;
}

absl::StatusOr<Texts> ReadAddresses(const toml::node& node,
                                    const std::filesystem::path& base) {
  Texts addresses;
  if (node.is_array()) {
    RETURN_IF_ERROR(AppendStrings(node, addresses));
  } else {
    ASSIGN_OR_RETURN(addresses.emplace_back(), AsString(node));
  }
  for (std::string& address : addresses) {
    if (address.starts_with("unix:")) {
      address = "unix:" + Resolve(base, address.substr(5));
    }
  }
  return addresses;
}

absl::StatusOr<Texts> ReadValue(const Setting& setting, const toml::node& node,
                                const std::filesystem::path& base) {
  using Kind = Setting::Kind;
  if (setting.kind == Kind::kAddresses) return ReadAddresses(node, base);
  if (setting.kind == Kind::kSwitch) {
    ASSIGN_OR_RETURN(const bool on, AsBool(node));
    return Texts{on ? "true" : "false"};
  }
  if (setting.kind == Kind::kSize && node.is_integer()) {
    return Texts{absl::StrCat(node.as_integer()->get())};
  }
  if (!node.is_string()) {
    return InvalidArgument("it must be text in quotes: ", setting.key, " = \"",
                           setting.value_name, "\"");
  }
  ASSIGN_OR_RETURN(const std::string text, AsString(node));
  if (setting.kind != Kind::kPath) return Texts{text};
  if (text.starts_with('~')) {
    return InvalidArgument("~ means nothing here; write the whole path");
  }
  return Texts{Resolve(base, text)};
}

absl::StatusOr<const Setting*> FindSetting(const std::string& key) {
  std::vector<std::string> keys;
  for (const Setting& setting : AllSettings()) {
    if (setting.key == key) return &setting;
    keys.emplace_back(setting.key);
  }
  return InvalidArgument("there is no such key or section; the keys are ",
                         absl::StrJoin(keys, ", "));
}

std::string FormatString(const std::string& text) {
  std::ostringstream out;
  out << toml::toml_formatter(toml::value<std::string>(text),
                              toml::format_flags::allow_unicode_strings);
  return out.str();
}

}  // namespace

absl::StatusOr<GivenSettings> AddConfigFile(GivenSettings flags,
                                            std::string path) {
  if (path.empty()) {
    if (!flags.contains("dir")) return flags;
    path = absl::StrCat(flags["dir"].texts.back(), "/", kConfigName);
    if (access(path.c_str(), F_OK) != 0) return flags;
  }
  const std::filesystem::path base =
      std::filesystem::absolute(path).parent_path();
  const auto apply = [&](const std::string& key,
                         const toml::node& node) -> absl::Status {
    ASSIGN_OR_RETURN(const Setting* setting, FindSetting(key));
    ASSIGN_OR_RETURN(Texts texts, ReadValue(*setting, node, base));
    // Also if a flag overrides it. Its files needn't exist then.
    for (const std::string& text : texts) {
      DaemonOptions unused;
      if (setting->kind == Setting::Kind::kPath) break;
      RETURN_IF_ERROR(setting->apply(
          std::string(absl::StripAsciiWhitespace(text)), unused));
    }
    flags.insert({key, {std::move(texts), DescribeKey(path, key, node)}});
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ReadTomlFile(path, apply));
  return flags;
}

std::string FormatConfig(const GivenSettings& given) {
  std::string config =
      "# hasrund's settings. Flags win over them. Relative paths start here.\n";
  for (const Setting& setting : AllSettings()) {
    const auto found = given.find(setting.key);
    if (setting.kind == Setting::Kind::kSwitch) continue;
    absl::StrAppend(&config, "\n# ", setting.help, "\n");
    if (found == given.end()) {
      absl::StrAppend(&config, "# ", setting.key, " = \"", setting.value_name,
                      "\"\n");
      continue;
    }
    Texts texts = found->second.texts;
    std::ranges::transform(texts, texts.begin(), FormatString);
    const std::string list = absl::StrJoin(texts, ", ");
    absl::StrAppend(
        &config, setting.key, " = ",
        setting.kind == Setting::Kind::kAddresses ? "[" + list + "]" : list,
        "\n");
  }
  return config;
}

}  // namespace hasrun
