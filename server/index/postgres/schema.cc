#include "server/index/postgres/schema.h"

#include "absl/time/clock.h"
#include "common/version.h"
#include "server/index/postgres/connection.h"

namespace hasrun::postgres {
namespace {

constexpr int64_t kSchemaVersion = 1;
constexpr absl::Duration kPatience = absl::Minutes(1);

// The .sql files beside this one, in order.
constexpr char kSchema[] =
#include "postgres_schema.inc"
    ;

absl::Status Create(Connection& connection) {
  RETURN_IF_ERROR(connection.RunScript(kSchema));
  RETURN_IF_ERROR(connection.RunScript(
      "CREATE TABLE schema_version (version bigint NOT NULL)"));
  return connection
      .Run("INSERT INTO schema_version VALUES ($1)", Bind(kSchemaVersion))
      .status();
}

absl::Status CheckVersion(Connection& connection) {
  ASSIGN_OR_RETURN(const Rows rows,
                   connection.Run("SELECT version FROM schema_version"));
  int64_t version = 0;
  RETURN_IF_ERROR(rows.Read(0, version));
  if (version == kSchemaVersion) return absl::OkStatus();
  return FailedPrecondition("the database has schema version ", version,
                            ", and hasrund ", Version(), " reads version ",
                            kSchemaVersion, "; use the hasrund that made it");
}

}  // namespace

absl::Status EnsureSchema(const std::string& url) {
  const absl::Time deadline = absl::Now() + kPatience;
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(url, [deadline] {
                     return absl::Now() > deadline;
                   }));
  // Daemons that start together take turns. The lock ends with the session, and
  // is taken before the transaction, which then sees what the last one made.
  RETURN_IF_ERROR(
      connection->RunScript("SET idle_in_transaction_session_timeout = '30s';"
                            "SELECT pg_advisory_lock(3, 0)"));
  RETURN_IF_ERROR(connection->RunScript("BEGIN"));
  ASSIGN_OR_RETURN(const Rows rows, connection->Run(R"(
      SELECT to_regnamespace('hasrun') IS NOT NULL,
        to_regclass('hasrun.schema_version') IS NOT NULL,
        EXISTS (SELECT FROM pg_class
                WHERE relnamespace = to_regnamespace('hasrun')))"));
  bool exists = false;
  bool has_version = false;
  bool has_tables = false;
  RETURN_IF_ERROR(rows.Read(0, exists, has_version, has_tables));
  if (has_version) return CheckVersion(*connection);
  if (has_tables) {
    return FailedPrecondition(
        "the database's schema `hasrun` holds tables that hasrund didn't make; "
        "give it another database");
  }
  if (!exists) {
    RETURN_IF_ERROR(
        Annotate(connection->RunScript("CREATE SCHEMA hasrun"),
                 "creating the schema, for which the role should own the "
                 "database"));
  }
  RETURN_IF_ERROR(Annotate(Create(*connection), "creating the tables"));
  return connection->RunScript("COMMIT");
}

}  // namespace hasrun::postgres
