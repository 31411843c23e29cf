#include "common/s3/config.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/files.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

// A setting that is indented under "s3 =" has a name like "s3.endpoint_url".
using Section = std::map<std::string, std::string>;
using Sections = std::map<std::string, Section>;

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : std::string(absl::StripAsciiWhitespace(value));
}

std::string FirstSet(std::initializer_list<std::string> values) {
  for (const std::string& value : values) {
    if (!value.empty()) return value;
  }
  return "";
}

// The tarball's libcurl knows only where Debian keeps its authorities. These
// are the places of Red Hat and SUSE.
std::string OtherDistributionsAuthorities() {
  if (access("/etc/ssl/certs/ca-certificates.crt", R_OK) == 0) return "";
  for (const char* path :
       {"/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
    if (access(path, R_OK) == 0) return path;
  }
  return "";
}

absl::StatusOr<Sections> ParseSections(absl::string_view text) {
  absl::ConsumePrefix(&text, "\xEF\xBB\xBF");
  if (absl::StrContains(text, '\0')) {
    return InvalidArgument("it isn't UTF-8; save it as that");
  }
  Sections sections;
  Section* section = nullptr;
  std::string parent;
  size_t parent_indent = 0;
  size_t number = 0;
  for (const absl::string_view raw : absl::StrSplit(text, '\n')) {
    ++number;
    const absl::string_view line = absl::StripAsciiWhitespace(raw);
    if (line.empty() || line[0] == '#' || line[0] == ';') continue;
    if (const size_t end = line.find(']'); line[0] == '[' && end != line.npos) {
      section = &sections[absl::StrJoin(
          absl::StrSplit(line.substr(1, end - 1), absl::ByAnyChar(" \t\""),
                         absl::SkipEmpty()),
          " ")];
      parent.clear();
      continue;
    }
    const size_t equals = line.find_first_of("=:");
    if (section == nullptr || equals == line.npos) {
      return InvalidArgument("line ", number,
                             " is not NAME = VALUE under a [SECTION]");
    }
    const std::string name = absl::AsciiStrToLower(
        absl::StripAsciiWhitespace(line.substr(0, equals)));
    const std::string value(
        absl::StripAsciiWhitespace(line.substr(equals + 1)));
    const size_t indent = line.data() - raw.data();
    if (indent <= parent_indent) parent.clear();
    (*section)[parent + name] = value;
    if (parent.empty() && value.empty()) {
      parent = name + ".";
      parent_indent = indent;
    }
  }
  return sections;
}

absl::StatusOr<Sections> ReadSections(const char* variable, const char* name) {
  std::string path =
      FirstSet({Variable(variable), absl::StrCat("~/.aws/", name)});
  if (absl::StartsWith(path, "~/")) path.replace(0, 1, Variable("HOME"));
  const absl::StatusOr<std::string> text = ReadFile(path, 16 * limits::kMiB);
  if (absl::IsNotFound(text.status())) return Sections();
  RETURN_IF_ERROR(text.status());
  absl::StatusOr<Sections> sections = ParseSections(*text);
  RETURN_IF_ERROR(Annotate(sections.status(), Quote(path)));
  return sections;
}

// With its services section, as settings that start with "services.".
absl::StatusOr<Section> ReadProfile(const std::string& name) {
  ASSIGN_OR_RETURN(Sections config, ReadSections("AWS_CONFIG_FILE", "config"));
  ASSIGN_OR_RETURN(Sections credentials,
                   ReadSections("AWS_SHARED_CREDENTIALS_FILE", "credentials"));
  if (name != "default" && !credentials.contains(name) &&
      !config.contains("profile " + name)) {
    return InvalidArgument("AWS_PROFILE names ", Quote(name),
                           ", which is in neither of AWS's files");
  }
  Section profile = credentials[name];
  profile.merge(config["profile " + name]);
  if (name == "default") profile.merge(config[name]);
  for (const auto& [key, value] : config["services " + profile["services"]]) {
    profile["services." + key] = value;
  }
  return profile;
}

absl::Status ChooseCredentials(Section& profile, S3Config& config) {
  S3Credentials& chosen = config.credentials;
  chosen = {Variable("AWS_ACCESS_KEY_ID"), Variable("AWS_SECRET_ACCESS_KEY"),
            Variable("AWS_SESSION_TOKEN")};
  if (chosen.access_key_id.empty() && chosen.secret_access_key.empty()) {
    // Going on without these would act as someone else.
    for (const char* other : {"role_arn", "sso_session", "sso_start_url"}) {
      if (!profile.contains(other)) continue;
      return InvalidArgument(
          "hasrun can't use an AWS profile with ", other,
          "; choose one that has 'credential_process = aws configure "
          "export-credentials --profile THAT_ONE --format process'");
    }
    chosen = {profile["aws_access_key_id"], profile["aws_secret_access_key"],
              profile["aws_session_token"]};
    if (chosen.access_key_id.empty()) {
      config.credential_process = profile["credential_process"];
    }
  }
  if (chosen.access_key_id.empty() == chosen.secret_access_key.empty()) {
    return absl::OkStatus();
  }
  return InvalidArgument(
      "only one of AWS's access key id and secret access key is set");
}

}  // namespace

absl::StatusOr<S3Config> S3Config::FromEnvironment() {
  ASSIGN_OR_RETURN(
      Section profile,
      ReadProfile(FirstSet({Variable("AWS_PROFILE"),
                            Variable("AWS_DEFAULT_PROFILE"), "default"})));
  S3Config config;
  config.endpoint = std::string(absl::StripSuffix(
      FirstSet({Variable("AWS_ENDPOINT_URL_S3"), Variable("AWS_ENDPOINT_URL"),
                profile["services.s3.endpoint_url"], profile["s3.endpoint_url"],
                profile["endpoint_url"]}),
      "/"));
  if (!config.endpoint.empty() &&
      (absl::StrContains(config.endpoint, '@') ||
       !(absl::StartsWith(config.endpoint, "http://") ||
         absl::StartsWith(config.endpoint, "https://")))) {
    return InvalidArgument(
        "AWS_ENDPOINT_URL, or the profile's endpoint_url, must be like "
        "https://HOST:PORT");
  }
  config.region =
      FirstSet({Variable("AWS_REGION"), Variable("AWS_DEFAULT_REGION"),
                profile["region"], config.region});
  config.virtual_hosts = profile["s3.addressing_style"] == "virtual";
  config.ca_bundle = FirstSet({Variable("AWS_CA_BUNDLE"), profile["ca_bundle"],
                               OtherDistributionsAuthorities()});
  const std::string attempts =
      FirstSet({Variable("AWS_MAX_ATTEMPTS"), profile["max_attempts"]});
  if (!attempts.empty() &&
      (!absl::SimpleAtoi(attempts, &config.attempts) || config.attempts < 1)) {
    return InvalidArgument("AWS_MAX_ATTEMPTS is ", Quote(attempts),
                           ", not a number from 1 up");
  }
  RETURN_IF_ERROR(ChooseCredentials(profile, config));
  return config;
}

absl::StatusOr<S3Credentials> RunCredentialProcess(const std::string& command) {
  // NOLINTNEXTLINE(cert-env33-c): the user's own command, from their profile.
  FILE* pipe = popen(("exec </dev/null; " + command).c_str(), "re");
  if (pipe == nullptr) return ERRNO_ERROR("starting credential_process");
  std::string printed(limits::kMiB, '\0');
  printed.resize(std::fread(printed.data(), 1, printed.size(), pipe));
  if (pclose(pipe) != 0) {
    return absl::UnauthenticatedError(
        "the profile's credential_process failed");
  }
  const auto json = nlohmann::json::parse(printed, nullptr, false);
  const auto text = [&](const char* name) {
    return json.contains(name) && json[name].is_string()
               ? json[name].get<std::string>()
               : "";
  };
  S3Credentials credentials{text("AccessKeyId"), text("SecretAccessKey"),
                            text("SessionToken")};
  if (credentials.access_key_id.empty() ||
      credentials.secret_access_key.empty() ||
      (!text("Expiration").empty() &&
       !absl::ParseTime(absl::RFC3339_full, text("Expiration"),
                        &credentials.expiry, nullptr))) {
    return absl::UnauthenticatedError(
        "the profile's credential_process must print JSON with AccessKeyId, "
        "SecretAccessKey and, if any, an Expiration as in RFC 3339");
  }
  return credentials;
}

}  // namespace hasrun
