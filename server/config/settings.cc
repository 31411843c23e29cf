#include "server/config/settings.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/join_string.h"
#include "common/limits.h"
#include "common/s3_object.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"
#include "server/cache/policy.h"
#include "server/rpc/listener.h"

namespace hasrun {
namespace {

using Kind = Setting::Kind;
using Text = const std::string&;

template <typename Value, typename Target>
absl::Status Assign(const absl::StatusOr<Value>& value, Target& target) {
  if (value.ok()) target = *value;
  return value.status();
}

absl::Status AssignPath(Text text, std::string& target) {
  if (text.empty()) return InvalidArgument("it is empty; give a path");
  target = text;
  return absl::OkStatus();
}

absl::Status AssignSwitch(Text text, bool& target) {
  if (text != "true" && text != "false") {
    return InvalidArgument("it must be true or false");
  }
  target = text == "true";
  return absl::OkStatus();
}

template <typename Enum>
absl::Status AssignChoice(Text text, Enum& target,
                          std::pair<const char*, Enum> one,
                          std::pair<const char*, Enum> other) {
  const std::string word = absl::AsciiStrToLower(text);
  if (word != one.first && word != other.first) {
    return InvalidArgument(Quote(text), " is not a choice; write ", one.first,
                           " or ", other.first);
  }
  target = word == one.first ? one.second : other.second;
  return absl::OkStatus();
}

// A forgotten unit must not empty the store.
absl::StatusOr<uint64_t> ParseStoreSize(Text text) {
  ASSIGN_OR_RETURN(const uint64_t bytes, ParseSize(text));
  if (bytes == 0 || bytes >= limits::kMiB) return bytes;
  return InvalidArgument(FormatSize(bytes),
                         " is too little for a store; give a unit, as in 500G");
}

// The defaults of these four are their shares of 1280 MiB.
absl::Status ShareOutMemory(Text text, DaemonOptions& options) {
  constexpr uint64_t kLeastBytes = 256 * limits::kMiB;
  // A stream has about 3 MiB in hand.
  constexpr uint64_t kBytesPerStream = 10 * limits::kMiB;
  ASSIGN_OR_RETURN(const uint64_t bytes, ParseSize(text));
  if (bytes < kLeastBytes) {
    return InvalidArgument(FormatSize(bytes),
                           " is too little; give 256M or more");
  }
  options.backends.index_memory_bytes = bytes / 10 * 3;
  options.cache.hot_blob_bytes = bytes / 5;
  options.rpc.max_message_memory_bytes = bytes / 5;
  options.rpc.max_streams = bytes / kBytesPerStream;
  return absl::OkStatus();
}

absl::StatusOr<absl::Duration> ParseTimeLimit(Text text) {
  ASSIGN_OR_RETURN(const absl::Duration limit, ParseDuration(text));
  return limit == absl::ZeroDuration() ? absl::InfiniteDuration() : limit;
}

absl::StatusOr<std::string> ParseMetricsAddress(Text text) {
  const absl::StatusOr<Listener> listener = Listener::Parse(text);
  if (text.empty() || (listener.ok() && !listener->is_unix())) return text;
  return InvalidArgument(Quote(text),
                         " is not an address; write one like 127.0.0.1:9433");
}

absl::StatusOr<std::string> ParseEndpoint(Text text) {
  // It isn't repeated, since it may hold a password.
  if (absl::StrContains(text, '@') ||
      !(text.starts_with("http://") || text.starts_with("https://"))) {
    return InvalidArgument("it must be like https://HOST:PORT");
  }
  return std::string(absl::StripSuffix(text, "/"));
}

constexpr Setting kSettings[] = {
    {"dir", Kind::kPath, "DIR",
     "The data directory, which is created if it is absent",
     [](Text text, DaemonOptions& o) { return AssignPath(text, o.directory); }},
    {"listen", Kind::kAddresses, "unix:PATH|HOST:PORT",
     "Where to listen; may be repeated (default: unix:DIR/socket)",
     [](Text text, DaemonOptions& o) {
       o.rpc.listen.push_back(text);
       return Listener::Parse(text).status();
     }},
    {"address", Kind::kText, "HOST:PORT[,...]",
     "Where clients reach the daemon, or all of a cluster's, for join strings",
     [](Text text, DaemonOptions& o) {
       o.rpc.address = absl::StrJoin(SplitAddresses(text), ",");
       return CheckServerAddress(o.rpc.address);
     }},
    {"tls_certificate", Kind::kPath, "FILE",
     "A PEM certificate, followed by any intermediates",
     [](Text text, DaemonOptions& o) {
       RETURN_IF_ERROR(AssignPath(text, o.rpc.tls.certificate_path));
       return ReadCertificateFile(text).status();
     }},
    {"tls_key", Kind::kPath, "FILE", "The certificate's private key",
     [](Text text, DaemonOptions& o) {
       RETURN_IF_ERROR(AssignPath(text, o.rpc.tls.key_path));
       return ReadKeyFile(text).status();
     }},
    {"tls_trust", Kind::kText, "pin|ca",
     "Whether clients pin the key (default) or ask their authorities",
     [](Text text, DaemonOptions& o) {
       return AssignChoice(text, o.rpc.tls.pin, {"pin", true}, {"ca", false});
     }},
    {"insecure", Kind::kSwitch, "", "Serve TCP to anyone, without encryption",
     [](Text text, DaemonOptions& o) {
       return AssignSwitch(text, o.rpc.insecure);
     }},
    {"max_size", Kind::kSize, "SIZE",
     "What the store may take, on disk or in its bucket, such as 500G",
     [](Text text, DaemonOptions& o) {
       return Assign(ParseStoreSize(text), o.cache.eviction.max_size_bytes);
     }},
    {"min_free", Kind::kSize, "SIZE",
     "What to leave free on the disk (default: 1G, less on a small one)",
     [](Text text, DaemonOptions& o) {
       return Assign(ParseSize(text), o.cache.eviction.min_free_bytes);
     }},
    {"memory", Kind::kSize, "SIZE",
     "What caches, buffers and calls may take of memory (default: 1280M)",
     ShareOutMemory},
    {"max_age", Kind::kText, "DURATION",
     "Evict results that go unused for this long, such as 90d",
     [](Text text, DaemonOptions& o) {
       return Assign(ParseTimeLimit(text), o.cache.eviction.max_age);
     }},
    {"lazy_hold", Kind::kText, "DURATION",
     "Keep what a lazy hit points to for this long (default 24h)",
     [](Text text, DaemonOptions& o) {
       return Assign(ParseDuration(text), o.cache.lazy_hold);
     }},
    {"eviction_policy", Kind::kText, "cost|lru",
     "Keep what saves the most compute (default), or what was used last",
     [](Text text, DaemonOptions& o) {
       return Assign(ParseEvictionPolicy(absl::AsciiStrToLower(text)),
                     o.cache.eviction.policy);
     }},
    {"bucket", Kind::kText, "s3://BUCKET/PREFIX",
     "Keep large blobs in this S3 bucket",
     [](Text text, DaemonOptions& o) {
       o.backends.bucket.uri = text;
       return S3Address::Parse(text).status();
     }},
    {"bucket_endpoint", Kind::kText, "URL",
     "The bucket's server (default: AWS_ENDPOINT_URL, else AWS)",
     [](Text text, DaemonOptions& o) {
       return Assign(ParseEndpoint(text), o.backends.bucket.endpoint);
     }},
    {"bucket_cache", Kind::kSize, "SIZE",
     "How much of the bucket to keep in DIR too (default: 20G)",
     [](Text text, DaemonOptions& o) {
       return Assign(ParseStoreSize(text), o.backends.bucket.cache_bytes);
     }},
    {"compression", Kind::kText, "auto|always|never",
     "When to compress (default: auto, where that costs a transfer no time)",
     [](Text text, DaemonOptions& o) {
       return Assign(ParseCompression(text), o.cache.compression);
     }},
    {"postgres", Kind::kText, "postgresql://USER@HOST/DATABASE",
     "Share the index with other daemons, in this database",
     [](Text text, DaemonOptions& o) {
       o.backends.postgres.url = text;
       return CheckPostgresUrl(text);
     }},
    {"postgres_connections", Kind::kSize, "NUMBER",
     "The most connections that calls may use (default: 16)",
     [](Text text, DaemonOptions& o) {
       size_t& count = o.backends.postgres.connections;
       return absl::SimpleAtoi(text, &count) && count >= 2 && count <= 1000
                  ? absl::OkStatus()
                  : InvalidArgument("it must be a number from 2 to 1000");
     }},
    {"metrics", Kind::kText, "HOST:PORT", "Serve Prometheus metrics here",
     [](Text text, DaemonOptions& o) {
       return Assign(ParseMetricsAddress(text), o.metrics_address);
     }},
    {"log_format", Kind::kText, "text|json",
     "The form of the log on standard error (default: text)",
     [](Text text, DaemonOptions& o) {
       return AssignChoice(text, o.log_format, {"text", LogFormat::kText},
                           {"json", LogFormat::kJson});
     }},
    {"audit_log", Kind::kPath, "FILE",
     "Where admins' acts are recorded (default: DIR/hasrund.audit)",
     [](Text text, DaemonOptions& o) {
       return AssignPath(text, o.rpc.audit_log_path);
     }},
    {"idle_exit", Kind::kText, "DURATION",
     "Exit after this long without a call, such as 10m",
     [](Text text, DaemonOptions& o) {
       return Assign(ParseTimeLimit(text), o.idle_exit);
     }},
};

absl::Status CheckSecurity(const GivenSettings& given, const RpcOptions& rpc) {
  const auto blame = [&](const char* key, const absl::Status& status) {
    return status.ok() ? status : Annotate(status, given.at(key).origin);
  };
  const TlsOptions& tls = rpc.tls;
  if (tls.key_path.empty() != tls.certificate_path.empty()) {
    return blame(tls.key_path.empty() ? "tls_certificate" : "tls_key",
                 InvalidArgument("set both tls_certificate and tls_key"));
  }
  if (!tls.key_path.empty()) {
    if (rpc.insecure) {
      return blame("insecure",
                   InvalidArgument("it would turn off TLS and tokens; remove "
                                   "it, or tls_certificate and tls_key"));
    }
    KeyPair pair;
    ASSIGN_OR_RETURN(pair.certificate,
                     ReadCertificateFile(tls.certificate_path));
    ASSIGN_OR_RETURN(pair.key, ReadKeyFile(tls.key_path));
    RETURN_IF_ERROR(blame("tls_key", Examine(pair).status()));
  }
  for (const std::string& address : rpc.listen) {
    RETURN_IF_ERROR(
        blame("listen", Listener::Parse(address)->CheckAllowed(rpc)));
  }
  return absl::OkStatus();
}

}  // namespace

std::string Setting::Flag() const {
  return "--" + absl::StrReplaceAll(key, {{"_", "-"}});
}

absl::Span<const Setting> AllSettings() { return kSettings; }

absl::StatusOr<DaemonOptions> Interpret(const GivenSettings& given) {
  DaemonOptions options;
  for (const Setting& setting : kSettings) {
    const auto found = given.find(setting.key);
    if (found == given.end()) continue;
    for (std::string text : found->second.texts) {
      if (setting.kind != Kind::kPath) absl::StripAsciiWhitespace(&text);
      absl::Status status = setting.apply(text, options);
      if (!status.ok() && !absl::IsInvalidArgument(status)) {
        status = InvalidArgument(status.message(),
                                 "; give a file that the daemon can read");
      }
      RETURN_IF_ERROR(Annotate(status, found->second.origin));
    }
  }
  if (options.directory.empty()) {
    return InvalidArgument(
        "there is no data directory; give --dir, or --config with a file that "
        "sets dir");
  }
  for (const char* key : {"bucket_endpoint", "bucket_cache"}) {
    if (given.contains(key) && !given.contains("bucket")) {
      return InvalidArgument(given.at(key).origin,
                             ": there is no bucket; set that too");
    }
  }
  if (given.contains("postgres") && !given.contains("bucket")) {
    return InvalidArgument(given.at("postgres").origin,
                           ": daemons that share an index can't read each "
                           "other's disks; give --bucket too");
  }
  if (given.contains("postgres_connections") && !given.contains("postgres")) {
    return InvalidArgument(given.at("postgres_connections").origin,
                           ": there is no database; set postgres too");
  }
  RETURN_IF_ERROR(CheckSecurity(given, options.rpc));
  return options;
}

}  // namespace hasrun
