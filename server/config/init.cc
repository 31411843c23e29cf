#include "server/config/init.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "common/status.h"
#include "common/text.h"
#include "server/auth/key_pair.h"
#include "server/auth/tokens.h"
#include "server/blobs/sync.h"
#include "server/config/config_file.h"
#include "server/log/audit_log.h"
#include "server/rpc/listener.h"
#include "server/store.h"

namespace hasrun {
namespace {

constexpr char kDefaultPort[] = ":7433";
constexpr char kCertificateName[] = "hasrund.crt";
constexpr char kKeyName[] = "hasrund.key";

bool IsUnix(const std::string& address) { return address.starts_with("unix:"); }

// Each of the address and the TCP listener follows from the other.
absl::Status ChooseAddresses(GivenSettings& given) {
  GivenValue& listen = given["listen"];
  GivenValue& address = given["address"];
  const auto tcp = std::ranges::find_if_not(listen.texts, IsUnix);
  if (address.texts.empty() && tcp != listen.texts.end()) {
    const absl::StatusOr<Listener> listener = Listener::Parse(*tcp);
    RETURN_IF_ERROR(Annotate(listener.status(), listen.origin));
    const int port = std::stoi(tcp->substr(tcp->rfind(':') + 1));
    address = {{listener->DescribeForOthers(port)}, listen.origin};
  } else if (address.texts.empty()) {
    address = {{MachineName()}, "this machine's name (give --address)"};
  }
  std::vector<std::string> members = SplitAddresses(address.texts.back());
  for (std::string& text : members) {
    if (!text.ends_with(']') && absl::StrContains(text, ':')) continue;
    const size_t colon =
        tcp == listen.texts.end() ? std::string::npos : tcp->rfind(':');
    text += colon == std::string::npos ? kDefaultPort : tcp->substr(colon);
  }
  address.texts = {absl::StrJoin(members, ",")};
  RETURN_IF_ERROR(
      Annotate(CheckServerAddress(address.texts.back()), address.origin));
  if (tcp == listen.texts.end()) {
    const std::string& text = members.front();
    const bool loopback = text.starts_with("localhost:") ||
                          text.starts_with("127.") || text.starts_with("[::1]");
    listen.texts.push_back(loopback ? text
                                    : "0.0.0.0" + text.substr(text.rfind(':')));
  }
  return absl::OkStatus();
}

// The config is read from another directory than the flags were typed in.
void MakePathsAbsolute(GivenSettings& given) {
  for (const Setting& setting : AllSettings()) {
    if (!given.contains(setting.key)) continue;
    for (std::string& text : given[setting.key].texts) {
      if (setting.kind == Setting::Kind::kPath && !text.empty()) {
        text = std::filesystem::absolute(text);
      } else if (IsUnix(text) && text.size() > 5) {
        text = "unix:" + std::filesystem::absolute(text.substr(5)).string();
      }
    }
  }
}

// The join strings of a cluster pin one key, and another would be no use.
absl::Status CheckIsFirst(Index& index, const std::string& directory) {
  ASSIGN_OR_RETURN(const auto tokens,
                   index.ReadSettings(SettingsTable::kTokens));
  if (index.peers() == nullptr || tokens.empty() ||
      access((directory + "/" + kKeyName).c_str(), F_OK) == 0) {
    return absl::OkStatus();
  }
  return FailedPrecondition(
      "this cluster is set up already; copy hasrund.toml, hasrund.crt and "
      "hasrund.key from another of its daemons to ",
      Quote(directory));
}

// Keeps a key that is there: someone may have pinned it.
absl::Status MakeKeyPair(const std::string& directory,
                         const std::string& address) {
  if (access((directory + "/" + kKeyName).c_str(), F_OK) == 0) {
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const KeyPair pair,
                   GenerateKeyPair(address.substr(0, address.rfind(':'))));
  RETURN_IF_ERROR(
      WriteSyncedFile(directory, kCertificateName, pair.certificate));
  return WriteSyncedFile(directory, kKeyName, pair.key);
}

absl::StatusOr<JoinString> AddFirstAdmin(Store& store,
                                         const DaemonOptions& options,
                                         const std::string& user) {
  JoinString join{.address = options.rpc.address, .secret = NewSecret("admin")};
  ASSIGN_OR_RETURN(const auto certificate,
                   ServedCertificate::Start(options.rpc.tls));
  if (options.rpc.tls.pin) join.pin = certificate->facts().pin;
  v1::Token token;
  token.set_user(user);
  token.set_role(v1::Token::ADMIN);
  ASSIGN_OR_RETURN(token, Tokens(store.cache().storage.index, absl::Now)
                              .Add(Hash::Of(join.secret), token));
  AuditLog(options.AuditLogPath())
      .Record("admin act ended",
              {{"act", "Init"}, {"user", user}, {"token", token.id()}});
  return join;
}

}  // namespace

absl::StatusOr<JoinString> Initialise(GivenSettings flags,
                                      const std::string& user) {
  if (flags.contains("insecure")) {
    return InvalidArgument("init sets up TLS and tokens; leave out --insecure");
  }
  MakePathsAbsolute(flags);
  RETURN_IF_ERROR(ChooseAddresses(flags));
  const bool own_key =
      flags.contains("tls_key") || flags.contains("tls_certificate");
  GivenSettings early = flags;
  // This stands in for the key, so that mistakes show before a file is made.
  if (!own_key) early["insecure"] = {{"true"}};
  ASSIGN_OR_RETURN(DaemonOptions options, Interpret(early));
  if (!own_key && !options.rpc.tls.pin) {
    return InvalidArgument(
        "--tls-trust ca needs an authority's certificate; give "
        "--tls-certificate and --tls-key");
  }
  const std::string directory = options.directory;
  const std::string config_path = directory + "/" + kConfigName;
  if (access(config_path.c_str(), F_OK) == 0) {
    return FailedPrecondition(
        Quote(config_path),
        " exists; edit it to change a setting, and make tokens with 'hasrun "
        "admin token create'");
  }
  // The way back in for an operator who has lost the admin's token.
  std::vector<std::string>& listen = flags["listen"].texts;
  if (std::ranges::none_of(listen, IsUnix)) {
    RETURN_IF_ERROR(Listener::Parse("unix:" + directory + "/socket").status());
    listen.emplace_back("unix:socket");
  }

  umask(077);
  ASSIGN_OR_RETURN(const auto store,
                   Store::Open(directory, {}, options.backends));
  if (!own_key) {
    RETURN_IF_ERROR(CheckIsFirst(store->cache().storage.index, directory));
    RETURN_IF_ERROR(
        MakeKeyPair(directory, SplitAddresses(options.rpc.address).front()));
    options.rpc.tls = {directory + "/" + kCertificateName,
                       directory + "/" + kKeyName};
    flags["tls_certificate"] = {{kCertificateName}};
    flags["tls_key"] = {{kKeyName}};
  }
  ASSIGN_OR_RETURN(JoinString join, AddFirstAdmin(*store, options, user));
  flags["dir"] = {{"."}};
  RETURN_IF_ERROR(WriteSyncedFile(directory, kConfigName, FormatConfig(flags)));
  return join;
}

}  // namespace hasrun
