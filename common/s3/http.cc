#include "common/s3/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <pugixml.hpp>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "common/files.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

// NOLINTBEGIN(google-runtime-int): libcurl's options are longs.
constexpr long kConnectSeconds = 10;
constexpr long kBufferBytes = 512 * limits::kKiB;
using CurlLong = long;
// NOLINTEND(google-runtime-int)
constexpr size_t kResponseBytes = 64 * limits::kMiB;

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

std::string UrlEncode(const std::string& text) {
  const CurlText encoded(
      curl_easy_escape(nullptr, text.c_str(), static_cast<int>(text.size())),
      curl_free);
  return encoded.get();
}

// It becomes part of a host's name.
bool IsRegion(absl::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_';
  });
}

// One attempt, as libcurl's callbacks see it.
struct Exchange {
  CURL* handle;
  const S3Request& request;
  S3Response& response;
  const std::atomic<bool>& cancelled;
  uint64_t sent_bytes = 0;
  uint64_t received_bytes = 0;
  absl::Status failure;

  static size_t Supply(char* data, size_t, size_t room, Exchange* self) {
    const size_t count =
        std::min<uint64_t>(room, self->request.size_bytes - self->sent_bytes);
    if (count == 0) return 0;
    self->failure = self->request.source(self->sent_bytes, {data, count});
    self->sent_bytes += count;
    return self->failure.ok() ? count : CURL_READFUNC_ABORT;
  }

  // For a kept connection that turns out to be closed.
  static int Rewind(Exchange* self, curl_off_t offset, int) {
    self->sent_bytes = offset;
    return CURL_SEEKFUNC_OK;
  }

  static size_t Take(char* data, size_t, size_t count, Exchange* self) {
    CurlLong status = 0;
    curl_easy_getinfo(self->handle, CURLINFO_RESPONSE_CODE, &status);
    if (self->request.sink && status / 100 == 2) {
      self->failure = self->request.sink(self->received_bytes, {data, count});
    } else if (self->received_bytes + count > kResponseBytes) {
      self->failure = FailedPrecondition("the store's answer has no end");
    } else {
      self->response.body.append(data, count);
    }
    self->received_bytes += count;
    return self->failure.ok() ? count : 0;
  }

  static int IsCancelled(Exchange* self, curl_off_t, curl_off_t, curl_off_t,
                         curl_off_t) {
    if (!self->cancelled || self->request.cleanup) return 0;
    self->failure = absl::CancelledError("interrupted");
    return 1;
  }

  void Attach() {
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request.method);
    if (request.method == absl::string_view("HEAD")) {
      curl_easy_setopt(handle, CURLOPT_NOBODY, 1L);
    }
    if (request.source) {
      curl_easy_setopt(handle, CURLOPT_UPLOAD, 1L);
      curl_easy_setopt(handle, CURLOPT_INFILESIZE_LARGE,
                       static_cast<curl_off_t>(request.size_bytes));
    }
    curl_easy_setopt(handle, CURLOPT_READFUNCTION, Supply);
    curl_easy_setopt(handle, CURLOPT_SEEKFUNCTION, Rewind);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, Take);
    curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, IsCancelled);
    for (const CURLoption data : {CURLOPT_READDATA, CURLOPT_SEEKDATA,
                                  CURLOPT_WRITEDATA, CURLOPT_XFERINFODATA}) {
      curl_easy_setopt(handle, data, this);
    }
  }

  absl::Status Perform() {
    std::array<char, CURL_ERROR_SIZE> error{};
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, error.data());
    const CURLcode code = curl_easy_perform(handle);
    RETURN_IF_ERROR(failure);
    if (code != CURLE_OK) {
      const bool lasting = code == CURLE_PEER_FAILED_VERIFICATION ||
                           code == CURLE_SSL_CACERT_BADFILE ||
                           code == CURLE_URL_MALFORMAT;
      return {
          lasting ? absl::StatusCode::kFailedPrecondition
                  : absl::StatusCode::kUnavailable,
          Printable(error[0] != 0 ? error.data() : curl_easy_strerror(code))};
    }
    CurlLong status = 0;
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
    response.status = status;
    for (curl_header* header = nullptr;
         (header = curl_easy_nextheader(handle, CURLH_HEADER, -1, header)) !=
         nullptr;) {
      response.headers[absl::AsciiStrToLower(header->name)] = header->value;
    }
    return absl::OkStatus();
  }
};

void SetConnectionOptions(CURL* handle, const S3Config& config) {
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
  // A key may hold "/../".
  curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(handle, CURLOPT_HTTP_VERSION,
                   CurlLong{CURL_HTTP_VERSION_1_1});
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME,
                   CurlLong{absl::ToInt64Seconds(config.stall)});
  curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, kBufferBytes);
  curl_easy_setopt(handle, CURLOPT_UPLOAD_BUFFERSIZE, kBufferBytes);
  curl_easy_setopt(handle, CURLOPT_USERAGENT, "hasrun");
  if (!config.ca_bundle.empty()) {
    curl_easy_setopt(handle, CURLOPT_CAINFO, config.ca_bundle.c_str());
  }
  // A web proxy, as clusters set for everyone, can't reach this host's own.
  for (const char* loopback : {"://127.", "://localhost:", "://[::1]"}) {
    if (absl::StrContains(config.endpoint, loopback)) {
      curl_easy_setopt(handle, CURLOPT_PROXY, "");
    }
  }
}

// Completing an upload can fail inside a 200.
absl::Status StatusOf(const S3Response& response, bool anonymous) {
  pugi::xml_document document;
  if (absl::StrContains(response.body, "<Error")) {
    document.load_buffer(response.body.data(), response.body.size());
  }
  const pugi::xml_node error = document.child("Error");
  const int64_t status = response.status;
  if (status / 100 == 2 && !error) return absl::OkStatus();
  const std::string code = error.child_value("Code");
  const std::string said =
      code.empty() ? absl::StrCat("HTTP status ", status)
                   : Printable(code + ": " + error.child_value("Message"))
                         .substr(0, 400);
  if (status == 404 && code != "NoSuchBucket") return absl::NotFoundError(said);
  if (status == 412 || code == "PreconditionFailed") {
    return absl::AbortedError("it has just changed");
  }
  if (status == 401 || status == 403) {
    return absl::PermissionDeniedError(absl::StrCat(
        "access is denied (", said, "); ",
        anonymous ? "no credentials were found: set AWS_ACCESS_KEY_ID and "
                    "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
                  : "check your AWS credentials and the bucket's policy"));
  }
  if (status == 416) return absl::OutOfRangeError(said);
  if (status == 501) return absl::UnimplementedError(said);
  const bool passing = status / 100 == 2 || status >= 500 || status == 408 ||
                       status == 429 || code == "RequestTimeout" ||
                       code == "ConditionalRequestConflict";
  return passing ? absl::UnavailableError(said) : FailedPrecondition(said);
}

}  // namespace

std::string UrlDecode(absl::string_view text) {
  const std::string spaced = absl::StrReplaceAll(text, {{"+", " "}});
  int size = 0;
  const CurlText decoded(curl_easy_unescape(nullptr, spaced.c_str(), 0, &size),
                         curl_free);
  return {decoded.get(), static_cast<size_t>(size)};
}

S3Http::S3Http(S3Config config) : config_(std::move(config)) {
  curl_global_init(CURL_GLOBAL_DEFAULT);
}

S3Http::~S3Http() = default;

absl::StatusOr<S3Response> S3Http::Send(const S3Request& request) {
  const std::string& bucket = request.address.bucket;
  std::string region = [&] {
    const absl::MutexLock lock(&mutex_);
    return regions_.contains(bucket) ? regions_[bucket] : config_.region;
  }();
  bool redirected = false;
  absl::Duration pause = absl::Milliseconds(100);
  absl::Time give_up = absl::InfiniteFuture();
  for (int attempt = 1;; ++attempt) {
    if (cancelled_ && !request.cleanup) {
      return absl::CancelledError("interrupted");
    }
    S3Response response;
    const absl::Status status = SendOnce(request, region, response);
    if (status.ok()) return response;
    const std::string& actual = response.headers["x-amz-bucket-region"];
    if (IsRegion(actual) && actual != region &&
        !std::exchange(redirected, true)) {
      const absl::MutexLock lock(&mutex_);
      regions_[bucket] = region = actual;
      continue;
    }
    give_up = std::min(give_up, absl::Now() + config_.patience);
    if (!absl::IsUnavailable(status) || attempt >= config_.attempts ||
        absl::Now() >= give_up) {
      return status;
    }
    absl::SleepFor(pause *
                   (0.5 + static_cast<uint8_t>(RandomBytes(1)[0]) / 510.0));
    pause = std::min(3 * pause, absl::Seconds(20));
  }
}

absl::Status S3Http::SendOnce(const S3Request& request,
                              const std::string& region, S3Response& response) {
  if (!IsRegion(region)) {
    return InvalidArgument(Quote(region), " is not the name of an AWS region");
  }
  ASSIGN_OR_RETURN(const S3Credentials credentials, Credentials());
  HttpFields headers = request.headers;
  headers.emplace("x-amz-content-sha256", "UNSIGNED-PAYLOAD");
  if (!credentials.session_token.empty()) {
    headers["x-amz-security-token"] = credentials.session_token;
  }
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> lines(
      nullptr, curl_slist_free_all);
  for (const auto& [name, value] : headers) {
    if (Printable(value) != value) {
      return InvalidArgument("the header ", name, " has a control character");
    }
    lines.reset(curl_slist_append(lines.release(),
                                  absl::StrCat(name, ": ", value).c_str()));
  }

  Handle handle(nullptr, curl_easy_cleanup);
  if (const absl::MutexLock lock(&mutex_); !idle_.empty()) {
    handle = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!handle) handle.reset(curl_easy_init());
  CURL* curl = handle.get();
  SetConnectionOptions(curl, config_);
  curl_easy_setopt(curl, CURLOPT_URL, UrlOf(request, region).c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, lines.get());
  const bool anonymous = credentials.access_key_id.empty();
  if (!anonymous) {
    curl_easy_setopt(curl, CURLOPT_AWS_SIGV4,
                     absl::StrCat("aws:amz:", region, ":s3").c_str());
    curl_easy_setopt(curl, CURLOPT_USERNAME, credentials.access_key_id.c_str());
    curl_easy_setopt(curl, CURLOPT_PASSWORD,
                     credentials.secret_access_key.c_str());
  }
  Exchange exchange{curl, request, response, cancelled_};
  exchange.Attach();
  const absl::Status performed = exchange.Perform();
  curl_easy_reset(curl);
  {
    const absl::MutexLock lock(&mutex_);
    idle_.push_back(std::move(handle));
  }
  return performed.ok() ? StatusOf(response, anonymous) : performed;
}

absl::StatusOr<S3Credentials> S3Http::Credentials() {
  if (config_.credential_process.empty()) return config_.credentials;
  const absl::MutexLock lock(&credentials_mutex_);
  if (const absl::Time now = absl::Now(); now >= renewal_) {
    ASSIGN_OR_RETURN(credentials_,
                     RunCredentialProcess(config_.credential_process));
    renewal_ = credentials_.expiry -
               std::min((credentials_.expiry - now) / 2, absl::Minutes(5));
  }
  return credentials_;
}

// In SigV4's canonical form, since older libcurls sign a URL as it is.
std::string S3Http::UrlOf(const S3Request& request,
                          const std::string& region) const {
  const std::string& bucket = request.address.bucket;
  std::string url = config_.endpoint;
  bool virtual_host = config_.virtual_hosts;
  if (url.empty()) {
    url = absl::StrCat("https://s3.", region, ".amazonaws.com",
                       absl::StartsWith(region, "cn-") ? ".cn" : "");
    // AWS's certificates cover one level of names.
    virtual_host = bucket.find_first_of("._") == std::string::npos &&
                   absl::AsciiStrToLower(bucket) == bucket;
  }
  if (virtual_host) {
    url.insert(url.find("://") + 3, bucket + ".");
  } else {
    absl::StrAppend(&url, "/", bucket);
  }
  absl::StrAppend(
      &url, "/",
      absl::StrReplaceAll(UrlEncode(request.address.key), {{"%2F", "/"}}));
  const char* separator = "?";
  for (const auto& [name, value] : request.query) {
    absl::StrAppend(&url, std::exchange(separator, "&"), name, "=",
                    UrlEncode(value));
  }
  return url;
}

}  // namespace hasrun
