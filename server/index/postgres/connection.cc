#include "server/index/postgres/connection.h"

#include <libpq-fe.h>
#include <poll.h>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "common/text.h"

namespace hasrun::postgres {
namespace {

constexpr int kOldestServer = 13'0000;
constexpr absl::Duration kPatienceSlice = absl::Milliseconds(200);

// Whatever the server's or the role's defaults are. With a sequential scan or a
// bitmap ruled out, each statement has one plan, which is made once.
constexpr char kSessionSettings[] = R"(
  SET search_path = hasrun;
  SET default_transaction_isolation = 'read committed';
  SELECT set_config('synchronous_commit', 'on', false)
  WHERE current_setting('synchronous_commit') <> 'remote_apply';
  SET standard_conforming_strings = on;
  SET statement_timeout = '1h';
  SET lock_timeout = 0;
  SET tcp_user_timeout = '30s';
  SET client_min_messages = error;
  SET work_mem = '32MB';
  SET plan_cache_mode = force_generic_plan;
  SET enable_seqscan = off;
  SET enable_bitmapscan = off;
  SET max_parallel_workers_per_gather = 0;
  SET jit = off;
)";

std::string FirstLine(absl::string_view message) {
  return Printable(message.substr(0, message.find('\n')));
}

absl::StatusCode CodeOf(absl::string_view state) {
  if (state == "40001" || state == "40P01") return absl::StatusCode::kAborted;
  if (state == "53100") return absl::StatusCode::kResourceExhausted;
  if (state == "42501") return absl::StatusCode::kFailedPrecondition;
  // The connection, resources, an operator, and a primary that stepped down.
  for (const char* passing : {"08", "53", "57", "25006"}) {
    if (absl::StartsWith(state, passing)) return absl::StatusCode::kUnavailable;
  }
  // Never DataLoss, on which blobs are withdrawn.
  return state.empty() ? absl::StatusCode::kUnavailable
                       : absl::StatusCode::kInternal;
}

// Leaves out the error's detail, which may quote a row.
absl::Status StatusOf(const PGresult* result) {
  if (PQresultStatus(result) != PGRES_FATAL_ERROR) return absl::OkStatus();
  const char* state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
  const char* message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
  return {CodeOf(absl::NullSafeStringView(state)),
          "PostgreSQL: " +
              FirstLine(message ? message : PQresultErrorMessage(result))};
}

// Also one with a slash in it, which libpq would take for a port and quote.
bool HasPasswordBeforeHost(absl::string_view url) {
  if (!absl::ConsumePrefix(&url, "postgresql://") &&
      !absl::ConsumePrefix(&url, "postgres://")) {
    return false;
  }
  const size_t at = url.rfind('@');
  const size_t query = url.find('?');
  const bool in_query = query < at && url.find('=', query) < at;
  return at != absl::string_view::npos && !in_query && url.find(':') < at;
}

}  // namespace

absl::Status CheckUrl(const std::string& url) {
  bool has_password = HasPasswordBeforeHost(url);
  PQconninfoOption* options = PQconninfoParse(url.c_str(), nullptr);
  const bool parsed = options != nullptr && !absl::StrContains(url, '\0');
  for (const auto* option = options; option && option->keyword; ++option) {
    has_password |= option->val && absl::EndsWith(option->keyword, "password");
  }
  PQconninfoFree(options);
  if (has_password) {
    return InvalidArgument(
        "the database's URL holds a password, which others could read; put "
        "that in PGPASSWORD, or in a file named by ?passfile=PATH");
  }
  if (parsed) return absl::OkStatus();
  return InvalidArgument(
      "the database's URL is malformed; write postgresql://USER@HOST/DATABASE");
}

absl::StatusOr<std::unique_ptr<Connection>> Connection::Open(
    const std::string& url, GiveUp give_up) {
  // The URL overrides what comes before it.
  const std::vector<std::pair<const char*, const char*>> settings = {
      {"fallback_application_name", "hasrund"},
      {"target_session_attrs", "read-write"},
      {"connect_timeout", "5"},
      {"keepalives_idle", "10"},
      {"keepalives_interval", "5"},
      {"tcp_user_timeout", "30000"},
      {"dbname", url.c_str()},
      {nullptr, nullptr}};
  std::vector<const char*> names;
  std::vector<const char*> values;
  for (const auto& [name, value] : settings) {
    names.push_back(name);
    values.push_back(value);
  }
  std::unique_ptr<Connection> opened(new Connection(
      PQconnectdbParams(names.data(), values.data(), 1), std::move(give_up)));
  RETURN_IF_ERROR(opened->SetUp());
  return opened;
}

Connection::~Connection() { PQfinish(connection_); }

absl::Status Connection::SetUp() {
  if (PQstatus(connection_) != CONNECTION_OK) return Break();
  if (PQserverVersion(connection_) < kOldestServer) {
    return FailedPrecondition("PostgreSQL is older than 13; use a newer one");
  }
  PQsetNoticeProcessor(
      connection_, [](void*, const char*) {}, nullptr);
  if (PQsetnonblocking(connection_, 1) != 0) return Break();
  RETURN_IF_ERROR(RunScript(kSessionSettings));
  ASSIGN_OR_RETURN(const Rows rows,
                   Run("SELECT current_setting('fsync')::boolean"));
  bool syncs = false;
  RETURN_IF_ERROR(rows.Read(0, syncs));
  if (syncs) return absl::OkStatus();
  return FailedPrecondition(
      "PostgreSQL has fsync off, so a power cut would lose results; set fsync "
      "= on in postgresql.conf");
}

absl::StatusOr<Rows> Connection::Run(Sql sql, const Parameters& parameters) {
  auto prepared = prepared_.find(sql.text);
  if (prepared == prepared_.end()) {
    const std::string name = absl::StrCat("s", prepared_.size());
    RETURN_IF_ERROR(
        Finish(PQsendPrepare(connection_, name.c_str(), sql.text, 0, nullptr))
            .status());
    prepared = prepared_.emplace(sql.text, name).first;
  }
  std::vector<const char*> values;
  std::vector<int> lengths;
  for (const std::optional<std::string>& parameter : parameters) {
    values.push_back(parameter ? parameter->data() : nullptr);
    lengths.push_back(parameter ? static_cast<int>(parameter->size()) : 0);
  }
  constexpr int kBinary = 1;
  const std::vector<int> formats(values.size(), kBinary);
  return Finish(PQsendQueryPrepared(
      connection_, prepared->second.c_str(), static_cast<int>(values.size()),
      values.data(), lengths.data(), formats.data(), kBinary));
}

absl::Status Connection::RunScript(const char* script) {
  return Finish(PQsendQuery(connection_, script)).status();
}

absl::StatusOr<Rows> Connection::Finish(int sent) {
  if (sent == 0) return Break();
  for (int unsent = 0; (unsent = PQflush(connection_)) != 0;) {
    RETURN_IF_ERROR(unsent < 0 ? Break() : Exchange(POLLIN | POLLOUT));
  }
  Rows rows;
  absl::Status status;
  // Rows come before the commit, which only the end of the results confirms.
  while (true) {
    while (PQisBusy(connection_) != 0) RETURN_IF_ERROR(Exchange(POLLIN));
    PGresult* result = PQgetResult(connection_);
    if (result == nullptr) break;
    status.Update(StatusOf(result));
    rows = Rows(result);
  }
  broken_ |= absl::IsUnavailable(status);
  RETURN_IF_ERROR(status);
  if (PQstatus(connection_) != CONNECTION_OK) return Break();
  return rows;
}

bool Connection::Poll(int events, absl::Duration timeout) {
  pollfd socket{PQsocket(connection_), static_cast<int16_t>(events), 0};
  return poll(&socket, 1,
              static_cast<int>(absl::ToInt64Milliseconds(timeout))) > 0;
}

absl::Status Connection::Exchange(int events) {
  while (!Poll(events, kPatienceSlice)) {
    if (PQsocket(connection_) < 0) return Break();
    if (give_up_()) return Break("the server has stopped answering");
  }
  return PQconsumeInput(connection_) != 0 ? absl::OkStatus() : Break();
}

absl::StatusOr<std::vector<std::string>> Connection::AwaitNotifications(
    absl::Duration timeout) {
  std::vector<std::string> payloads;
  for (bool waited = false;; waited = true) {
    while (PGnotify* notification = PQnotifies(connection_)) {
      payloads.emplace_back(notification->extra);
      PQfreemem(notification);
    }
    if (waited || !payloads.empty()) return payloads;
    if (Poll(POLLIN, timeout) && PQconsumeInput(connection_) == 0) {
      return Break();
    }
  }
}

bool Connection::IsUsable() {
  // An idle session is sent nothing but its end.
  return !broken_ && !Poll(POLLIN, absl::ZeroDuration());
}

absl::Status Connection::Break(absl::string_view cause) {
  broken_ = true;
  return absl::UnavailableError(
      "PostgreSQL: " +
      FirstLine(cause.empty() ? PQerrorMessage(connection_) : cause));
}

}  // namespace hasrun::postgres
