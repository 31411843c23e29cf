#include "server/index/postgres/postgres_peers.h"

#include <algorithm>
#include <ctime>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/time/clock.h"
#include "common/files.h"
#include "server/log/log.h"

namespace hasrun::postgres {
namespace {

constexpr int kBeatsPerLife = 10;
// How soon a stop is noticed, and a lost connection tried again.
constexpr absl::Duration kSlice = absl::Milliseconds(100);
constexpr absl::Duration kRetryPause = absl::Milliseconds(10);

// Goes on while the machine sleeps, and is never set.
absl::Duration Uptime() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return absl::DurationFromTimespec(time);
}

std::string KeyOf(const LeaseName& name) {
  return KeyPrefix(name.first) + Pack(name.second);
}

std::optional<LeaseName> NameOf(absl::string_view key) {
  const size_t end = key.find('\0');
  LeaseName name{std::string(key.substr(0, end)), Hash()};
  if (!Decode(key.substr(end + 1), name.second)) return std::nullopt;
  return name;
}

}  // namespace

PostgresPeers::PostgresPeers(Pool& pool, absl::Duration life)
    : pool_(pool), life_(life) {
  Decode(RandomBytes(sizeof id_), id_);
}

PostgresPeers::~PostgresPeers() {
  if (!thread_.joinable()) return;
  stop_.Notify();
  thread_.join();
  // Nobody need wait for this daemon to reload. Its row stays out its life, in
  // which the holders of its leases find other daemons.
  if (!connection_) return;
  connection_
      ->Run("UPDATE daemons SET settings_version = $2 WHERE id = $1",
            Bind(id_, int64_t{INT64_MAX}))
      .IgnoreError();
}

absl::Status PostgresPeers::Start() {
  RETURN_IF_ERROR(Connect());
  RETURN_IF_ERROR(Beat());
  thread_ = std::thread([this] { StayInTouch(); });
  return absl::OkStatus();
}

absl::Status PostgresPeers::Connect() {
  connected_at_ = asked_at_ = Uptime();
  ASSIGN_OR_RETURN(connection_, Connection::Open(pool_.url(), [this] {
                     return stop_.HasBeenNotified() ||
                            Uptime() > asked_at_ + life_;
                   }));
  RETURN_IF_ERROR(connection_->RunScript("LISTEN hasrun"));
  pool_.SetReachable(absl::OkStatus());
  // The database may have been put back to an earlier state meanwhile.
  loaded_version_ = -1;
  TellOfLease(nullptr, 0);
  return absl::OkStatus();
}

absl::Status PostgresPeers::Beat() {
  while (true) {
    std::vector<std::string> chores;
    {
      const absl::MutexLock lock(&chores_mutex_);
      chores.assign(chores_.begin(), chores_.end());
    }
    asked_at_ = Uptime();
    ASSIGN_OR_RETURN(const Rows rows,
                     connection_->Run(R"(
        SELECT *, (SELECT count(*) FROM daemons WHERE id <> $1
                   AND expires > _now AND settings_version < $5) + 1
        FROM heartbeat($1, $2, $3, $4))",
                                      Bind(id_, life_, loaded_version_, chores,
                                           int64_t{INT64_MAX})));
    absl::Time now;
    int64_t version = 0;
    bool is_new = false;
    uint64_t daemons = 0;
    RETURN_IF_ERROR(rows.Read(0, now, version, is_new, daemons));
    daemons_ = daemons;
    // A slow answer says little about the time.
    if (Uptime() - asked_at_ < kSlice || trusted_until_micros_ == 0) {
      clock_offset_micros_ = absl::ToInt64Microseconds(now - absl::Now());
    }
    if (is_new) TellOfLease(nullptr, 0);
    if (version == loaded_version_) break;
    const absl::MutexLock lock(&callbacks_mutex_);
    for (const auto& reload : reloads_) RETURN_IF_ERROR(reload());
    loaded_version_ = version;
  }
  // This ends before the database takes the daemon for dead.
  trusted_until_micros_ = absl::ToInt64Microseconds(asked_at_ + life_);
  // After an outage, every daemon first gets the time to come back.
  if (asked_at_ < connected_at_ + life_) return absl::OkStatus();
  const absl::Status status =
      connection_->Run("SELECT bury_dead_daemons()").status();
  return absl::IsAborted(status) ? absl::OkStatus() : status;
}

// Until the next beat is due.
absl::Status PostgresPeers::Listen() {
  bool settings_changed = false;
  while (!settings_changed && !stop_.HasBeenNotified() &&
         Uptime() < asked_at_ + life_ / kBeatsPerLife) {
    ASSIGN_OR_RETURN(const std::vector<std::string> payloads,
                     connection_->AwaitNotifications(kSlice));
    for (const std::string& payload : payloads) {
      const std::string bytes = absl::HexStringToBytes(payload);
      int64_t sender = 0;
      uint8_t ending = 0;
      if (!Unpack(bytes, sender, ending).ok()) {
        settings_changed = true;
        continue;
      }
      if (sender == id_) continue;
      const auto name = NameOf(bytes.substr(sizeof sender + sizeof ending));
      TellOfLease(name ? &*name : nullptr, ending);
    }
  }
  return absl::OkStatus();
}

void PostgresPeers::StayInTouch() {
  bool was_away = false;
  while (!stop_.HasBeenNotified()) {
    absl::Status status = connection_ ? Listen() : Connect();
    if (stop_.HasBeenNotified()) return;
    if (status.ok()) status = Beat();
    if (status.ok()) {
      if (was_away) Log(Severity::kInfo, "PostgreSQL is back");
      was_away = false;
      continue;
    }
    // One broken connection isn't yet an outage.
    const bool had_lasted = connection_ && Uptime() > connected_at_ + kSlice &&
                            Uptime() < asked_at_ + life_;
    connection_.reset();
    if (had_lasted || stop_.HasBeenNotified()) continue;
    pool_.SetReachable(absl::UnavailableError(status.message()));
    if (!std::exchange(was_away, true)) {
      Log(Severity::kError,
          Annotate(status, "calls fail until the database is back").message());
    }
    stop_.WaitForNotificationWithTimeout(kSlice);
  }
}

void PostgresPeers::TellOfLease(const LeaseName* name, uint8_t ending) {
  const absl::MutexLock lock(&callbacks_mutex_);
  for (const LeaseListener& listener : lease_listeners_) listener(name, ending);
}

template <typename Callback>
Peers::Subscription PostgresPeers::Subscribe(std::list<Callback>& callbacks,
                                             Callback callback) {
  const absl::MutexLock lock(&callbacks_mutex_);
  const auto place = callbacks.insert(callbacks.end(), std::move(callback));
  return {this, [this, &callbacks, place](void*) {
            const absl::MutexLock ending(&callbacks_mutex_);
            callbacks.erase(place);
          }};
}

Peers::Subscription PostgresPeers::OnSettings(
    std::function<absl::Status()> reload) {
  return Subscribe(reloads_, std::move(reload));
}

Peers::Subscription PostgresPeers::OnLeases(LeaseListener listener) {
  return Subscribe(lease_listeners_, std::move(listener));
}

absl::Time PostgresPeers::Now() const {
  return absl::Now() + absl::Microseconds(clock_offset_micros_.load());
}

absl::Status PostgresPeers::CheckInTouch() const {
  if (Uptime() < absl::Microseconds(trusted_until_micros_.load())) {
    return absl::OkStatus();
  }
  return absl::UnavailableError("this daemon has lost touch with PostgreSQL");
}

absl::StatusOr<bool> PostgresPeers::InTurn(
    const std::string& chore, absl::FunctionRef<absl::Status()> work) {
  {
    const absl::MutexLock lock(&chores_mutex_);
    if (!chores_.insert(chore).second) return false;
  }
  const absl::Cleanup forget = [&] {
    const absl::MutexLock lock(&chores_mutex_);
    chores_.erase(chore);
  };
  ASSIGN_OR_RETURN(const Rows rows, pool_.Query("SELECT take_turn($1, $2, $3)",
                                                id_, chore, life_));
  bool taken = false;
  RETURN_IF_ERROR(rows.Read(0, taken));
  if (!taken) return false;
  const absl::Status status = work();
  // Failing this, it runs out.
  pool_.Query("SELECT end_turn($1, $2)", id_, chore).IgnoreError();
  RETURN_IF_ERROR(status);
  return true;
}

absl::Status PostgresPeers::ChangeSettings(
    absl::FunctionRef<absl::Status()> change) {
  const absl::Duration deadline = Uptime() + 2 * life_;
  while (Uptime() < deadline) {
    ASSIGN_OR_RETURN(const bool changed, InTurn("settings", change));
    if (changed) return AwaitReloads();
    absl::SleepFor(kRetryPause);
  }
  return absl::UnavailableError("another change of settings is under way");
}

absl::Status PostgresPeers::AwaitReloads() {
  ASSIGN_OR_RETURN(Rows rows,
                   pool_.Query("SELECT version FROM settings_version"));
  int64_t version = 0;
  RETURN_IF_ERROR(rows.Read(0, version));
  // By then a daemon that beats but can't reload has stopped trusting its copy.
  const absl::Duration deadline = Uptime() + life_;
  for (absl::Duration pause = absl::Milliseconds(1); Uptime() < deadline;
       pause = std::min(2 * pause, kSlice)) {
    ASSIGN_OR_RETURN(rows, pool_.Query(R"(
        SELECT FROM daemons
        WHERE settings_version < $1 AND expires > now_micros())",
                                       version));
    if (rows.size() == 0) break;
    absl::SleepFor(pause);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<LeaseOwner>> PostgresPeers::BidForLeases(
    absl::Span<const LeaseBid> bids) {
  ASSIGN_OR_RETURN(
      const Rows rows,
      pool_.Query("SELECT * FROM bid_for_leases($1, $2, $3, $4)", id_,
                  Column(bids, [](const auto& bid) { return KeyOf(bid.name); }),
                  Column(bids, &LeaseBid::kind),
                  Column(bids, &LeaseBid::description)));
  std::vector<LeaseOwner> owners(bids.size());
  for (int row = 0; row < rows.size(); ++row) {
    size_t place = 0;
    LeaseOwner owner;
    RETURN_IF_ERROR(rows.Read(row, place, owner.other));
    owner.is_self = !owner.other;
    owners.at(place) = std::move(owner);
  }
  return owners;
}

absl::Status PostgresPeers::ReleaseLeases(
    absl::Span<const LeaseRelease> releases) {
  return pool_
      .Query("SELECT release_leases($1, $2, $3)", id_,
             Column(releases, [](const auto& one) { return KeyOf(one.name); }),
             Column(releases, [](const auto& one) { return Pack(one.ending); }))
      .status();
}

absl::StatusOr<std::vector<LeaseName>> PostgresPeers::ListOwnLeases() {
  ASSIGN_OR_RETURN(
      const Rows rows,
      pool_.Query("SELECT ARRAY(SELECT name FROM leases WHERE daemon = $1)",
                  id_));
  std::vector<absl::string_view> keys;
  RETURN_IF_ERROR(rows.Read(0, keys));
  return Column(keys,
                [](auto key) { return NameOf(key).value_or(LeaseName()); });
}

absl::Status PostgresPeers::AddLingering(const std::string& account,
                                         uint64_t size_bytes,
                                         absl::Time until) {
  return pool_
      .Change(R"(
          WITH ended AS (DELETE FROM lingering WHERE until < $4)
          INSERT INTO lingering VALUES ($1, $2, $3))",
              until, size_bytes, account, Now() - absl::Hours(1))
      .status();
}

absl::StatusOr<std::map<std::string, uint64_t>> PostgresPeers::ReadLingering(
    absl::Time now) {
  ASSIGN_OR_RETURN(const Rows rows, pool_.Query(R"(
      SELECT account, sum(size_bytes)::bigint FROM lingering WHERE until > $1
      GROUP BY account)",
                                                now));
  std::map<std::string, uint64_t> all;
  for (int row = 0; row < rows.size(); ++row) {
    std::string account;
    uint64_t size_bytes = 0;
    RETURN_IF_ERROR(rows.Read(row, account, size_bytes));
    all[account] = size_bytes;
  }
  return all;
}

}  // namespace hasrun::postgres
