#include "server/auth/tokens.h"

#include <algorithm>

#include "common/join_string.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

constexpr size_t kMostTokens = 100'000;
constexpr size_t kUserBytes = 100;
// Until then its holder is told that it has expired, not that it is unknown.
constexpr absl::Duration kExpiredTokenKept = absl::Hours(24 * 30);

absl::Time ExpiryOf(const v1::Token& record) {
  return record.expires_unix_seconds() == 0
             ? absl::InfiniteFuture()
             : absl::FromUnixSeconds(record.expires_unix_seconds());
}

absl::Status RevokedError() {
  return absl::UnauthenticatedError(
      "the token was revoked, or is not one of this server's; ask an admin for "
      "a new join string");
}

absl::Status CheckRecord(const v1::Token& record) {
  const std::string& user = record.user();
  if (user.empty() || user.size() > kUserBytes || Printable(user) != user) {
    return InvalidArgument(Quote(user), " can't name a user; use 1 to ",
                           kUserBytes, " bytes of printable text");
  }
  if (record.role() < v1::Token::READER || record.role() > v1::Token::ADMIN) {
    return InvalidArgument("a token's role is reader, writer or admin");
  }
  return absl::OkStatus();
}

}  // namespace

bool Token::Covers(absl::string_view namespace_name) const {
  const auto& names = record_.namespaces();
  return has_all_namespaces() ||
         std::find(names.begin(), names.end(), namespace_name) != names.end();
}

bool Token::Covers(const v1::Token& other) const {
  const auto& names = other.namespaces();
  if (names.empty()) return has_all_namespaces();
  return std::all_of(names.begin(), names.end(),
                     [&](const std::string& name) { return Covers(name); });
}

absl::Status Token::Check(absl::Time now) const {
  if (revoked_) return RevokedError();
  if (now < ExpiryOf(record_)) return absl::OkStatus();
  return absl::UnauthenticatedError(
      absl::StrCat("the token expired at ",
                   absl::FormatTime("%Y-%m-%d %H:%M UTC", ExpiryOf(record_),
                                    absl::UTCTimeZone()),
                   "; ask an admin for a new join string"));
}

absl::Status Tokens::Load() {
  if (Peers* peers = index_.peers()) {
    subscription_ = peers->OnSettings([this] { return Reload(); });
  }
  return Reload();
}

absl::Status Tokens::Reload() {
  const absl::MutexLock loading(&loading_);
  ASSIGN_OR_RETURN(const auto rows,
                   index_.ReadSettings(SettingsTable::kTokens));
  std::map<Hash, std::shared_ptr<Token>> loaded;
  for (const auto& [key, value] : rows) {
    const absl::StatusOr<Hash> hash = Hash::FromBytes(key);
    v1::Token record;
    if (!hash.ok() || !record.ParseFromString(value)) {
      return absl::DataLossError("a token's row in the index is malformed");
    }
    loaded[*hash] = std::make_shared<Token>(std::move(record));
  }
  const absl::MutexLock lock(&mutex_);
  // Calls in flight hold the old ones, and must learn of a later revocation.
  for (const auto& [hash, token] : tokens_) {
    const auto found = loaded.find(hash);
    if (found != loaded.end() && found->second->record().SerializeAsString() ==
                                     token->record().SerializeAsString()) {
      found->second = token;
    } else {
      token->revoked_ = true;
    }
  }
  tokens_.swap(loaded);
  return absl::OkStatus();
}

absl::Status Tokens::CheckInTouch() const {
  const Peers* peers = index_.peers();
  return peers ? peers->CheckInTouch() : absl::OkStatus();
}

absl::Status Tokens::Check(const Token& token) const {
  RETURN_IF_ERROR(CheckInTouch());
  return token.Check(Now());
}

absl::Status Tokens::Change(absl::FunctionRef<absl::Status()> change) {
  return ChangeSettings(index_.peers(), [&] {
    const absl::MutexLock changing(&changing_);
    if (index_.peers()) RETURN_IF_ERROR(Reload());
    return change();
  });
}

absl::StatusOr<std::shared_ptr<const Token>> Tokens::Find(
    absl::string_view secret) const {
  RETURN_IF_ERROR(CheckInTouch());
  const Hash hash = Hash::Of(secret);
  const absl::ReaderMutexLock lock(&mutex_);
  const auto found = tokens_.find(hash);
  if (found == tokens_.end()) return RevokedError();
  return found->second;
}

absl::StatusOr<v1::Token> Tokens::Add(const Hash& secret_hash,
                                      v1::Token record) {
  RETURN_IF_ERROR(CheckRecord(record));
  record.set_id(TokenId(secret_hash));
  record.set_created_unix_seconds(absl::ToUnixSeconds(Now()));
  RETURN_IF_ERROR(Change([&] { return AddNow(secret_hash, record); }));
  return record;
}

absl::Status Tokens::AddNow(const Hash& secret_hash, v1::Token& record) {
  const absl::Time long_ago = Now() - kExpiredTokenKept;
  RETURN_IF_ERROR(RevokeNow([&](const v1::Token& other) {
                    return ExpiryOf(other) < long_ago;
                  }).status());
  {
    const absl::ReaderMutexLock lock(&mutex_);
    // A hash isn't secret, so naming one must not change its token.
    if (const auto found = tokens_.find(secret_hash); found != tokens_.end()) {
      const v1::Token& first = found->second->record();
      if (first.user() == record.user() && first.role() == record.role() &&
          std::ranges::equal(first.namespaces(), record.namespaces())) {
        record = first;
        return absl::OkStatus();
      }
      return absl::AlreadyExistsError("that secret is another token's");
    }
    if (tokens_.size() >= kMostTokens) {
      return FailedPrecondition("there are ", kMostTokens,
                                " tokens, which is the limit; revoke some");
    }
  }
  RETURN_IF_ERROR(index_.WriteSetting(
      SettingsTable::kTokens, secret_hash.bytes(), record.SerializeAsString()));
  const absl::MutexLock lock(&mutex_);
  tokens_.try_emplace(secret_hash, std::make_shared<Token>(record));
  return absl::OkStatus();
}

std::vector<v1::Token> Tokens::List(absl::string_view after_id, size_t limit,
                                    Filter matches) const {
  std::vector<v1::Token> records;
  const absl::ReaderMutexLock lock(&mutex_);
  for (const auto& [hash, token] : tokens_) {
    if (records.size() == limit) break;
    const v1::Token& record = token->record();
    if (record.id() > after_id && matches(record)) records.push_back(record);
  }
  return records;
}

absl::StatusOr<size_t> Tokens::Revoke(Filter matches) {
  size_t count = 0;
  RETURN_IF_ERROR(Change([&] {
    ASSIGN_OR_RETURN(count, RevokeNow(matches));
    return absl::OkStatus();
  }));
  return count;
}

absl::StatusOr<size_t> Tokens::RevokeNow(Filter matches) {
  std::vector<Hash> hashes;
  {
    const absl::ReaderMutexLock lock(&mutex_);
    for (const auto& [hash, token] : tokens_) {
      if (!matches(token->record())) continue;
      token->revoked_ = true;
      hashes.push_back(hash);
    }
  }
  for (const Hash& hash : hashes) {
    RETURN_IF_ERROR(Annotate(
        index_.WriteSetting(SettingsTable::kTokens, hash.bytes(), std::nullopt),
        "revoked only until this daemon restarts, so revoke it again"));
    const absl::MutexLock lock(&mutex_);
    tokens_.erase(hash);
  }
  return hashes.size();
}

}  // namespace hasrun
