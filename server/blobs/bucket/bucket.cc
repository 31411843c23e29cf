#include "server/blobs/bucket/bucket.h"

#include <algorithm>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "common/files.h"
#include "common/status.h"
#include "common/text.h"
#include "server/log/log.h"

namespace hasrun {
namespace {

constexpr absl::string_view kFormat = "hasrun bucket 1\n";
constexpr absl::string_view kStampPrefix = "stamp/";
constexpr absl::Duration kStampLasts = absl::Minutes(10);
// Another daemon may be about to write one of the older ones.
constexpr absl::Duration kStampsKept = absl::Hours(24);

// Nothing unless `row` is "stamp/SECONDS-RANDOM".
std::optional<absl::Time> TimeOf(absl::string_view row) {
  int64_t seconds = 0;
  if (!absl::ConsumePrefix(&row, kStampPrefix) ||
      !absl::SimpleAtoi(row.substr(0, row.find('-')), &seconds)) {
    return std::nullopt;
  }
  return absl::FromUnixSeconds(seconds);
}

S3Config WithAttempts(S3Config config, int attempts) {
  config.attempts = attempts;
  return config;
}

}  // namespace

Bucket::Bucket(S3Address prefix, const S3Config& config, BucketLedger ledger)
    : prefix_(std::move(prefix)),
      ledger_(std::move(ledger)),
      client_(config),
      probe_(WithAttempts(config, 2)) {}

absl::Status Bucket::Verify() {
  const absl::MutexLock turn(&verifying_);
  ledger_failed_ = false;
  absl::Status status = Examine();
  // An index that is away says nothing of the bucket.
  if (!ledger_failed_) SetHealth(status);
  return status;
}

absl::Status Bucket::Examine() {
  const std::string place = Quote(prefix_.ToString());
  // The stamp is read first, since it is written last.
  absl::StatusOr<std::string> text = probe_.GetText(marker());
  if (!absl::IsNotFound(text.status())) RETURN_IF_ERROR(text.status());
  const auto read_rows = [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(verifying_) {
    absl::StatusOr<Rows> rows = ledger_.read();
    ledger_failed_ = !rows.ok();
    return rows;
  };
  ASSIGN_OR_RETURN(Rows rows, read_rows());
  if (!text.ok()) {
    const bool bound = rows.contains(kBucketRow);
    ASSIGN_OR_RETURN(const bool used, HasBlobs());
    if (!bound && !used) {
      const absl::Status taken = Stamp(S3Client::Existing::kKeep);
      if (!absl::IsAborted(taken)) RETURN_IF_ERROR(taken);
      renewed_ = true;
    }
    // Another daemon of this index may have come first.
    text = probe_.GetText(marker());
    if (absl::IsNotFound(text.status())) {
      return bound
                 ? FailedPrecondition(
                       place,
                       " has no object 'hasrun-store', so it isn't where this "
                       "store's blobs are; they were last at ",
                       Quote(rows[kBucketRow]),
                       ". Correct the bucket or its endpoint, or if only that "
                       "object is lost, run 'hasrund adopt'")
                 : FailedPrecondition(place,
                                      " holds objects under blobs/ that aren't "
                                      "this store's; choose another prefix");
    }
    RETURN_IF_ERROR(text.status());
    ASSIGN_OR_RETURN(rows, read_rows());
  }
  absl::string_view stamp = *text;
  if (!absl::ConsumePrefix(&stamp, kFormat)) {
    return FailedPrecondition(Quote(marker().ToString()),
                              " is in a format that this hasrund can't read; "
                              "use a newer one, or another prefix");
  }
  const std::string row =
      absl::StrCat(kStampPrefix, absl::StripSuffix(stamp, "\n"));
  if (!rows.contains(row)) {
    return FailedPrecondition(
        place, rows.contains(kBucketRow)
                   ? " belongs to another store, or to a later copy of this "
                     "index. Correct the bucket, or if this index is to take "
                     "that one's place, run 'hasrund adopt'"
                   : " belongs to another store; choose another prefix, or "
                     "give the daemon that store's index");
  }
  if (rows[kBucketRow] != prefix_.ToString()) {
    RETURN_IF_ERROR(ledger_.write(kBucketRow, prefix_.ToString()));
  }
  if (!renewed_ ||
      absl::Now() > TimeOf(row).value_or(absl::InfinitePast()) + kStampLasts) {
    // The old stamp holds meanwhile, and a full index mustn't stop reads.
    renewed_ = Renew(rows, row).ok();
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Bucket::HasBlobs() {
  bool found = false;
  const absl::Status status = probe_.List(blobs(), [&](const S3Object&) {
    found = true;
    return absl::CancelledError();
  });
  if (!found) RETURN_IF_ERROR(status);
  return found;
}

absl::Status Bucket::Stamp(S3Client::Existing existing) {
  const std::string stamp =
      absl::StrCat(absl::ToUnixSeconds(absl::Now()), "-",
                   absl::BytesToHexString(RandomBytes(16)));
  RETURN_IF_ERROR(ledger_.write(absl::StrCat(kStampPrefix, stamp), ""));
  return probe_.PutText(marker(), absl::StrCat(kFormat, stamp, "\n"), existing);
}

absl::Status Bucket::Renew(const Rows& rows, const std::string& current) {
  for (const auto& [row, value] : rows) {
    if (row != current && TimeOf(row).value_or(absl::InfiniteFuture()) <
                              absl::Now() - kStampsKept) {
      RETURN_IF_ERROR(ledger_.write(row, std::nullopt));
    }
  }
  return Stamp(S3Client::Existing::kReplace);
}

absl::Status Bucket::Adopt(absl::Span<const CopyName> copies) {
  bool fits = false;
  for (const CopyName& copy : copies) {
    ASSIGN_OR_RETURN(const auto object, client_.Head(AddressOf(copy)));
    fits = object.has_value();
    if (fits) break;
  }
  if (copies.empty()) {
    ASSIGN_OR_RETURN(const bool used, HasBlobs());
    ASSIGN_OR_RETURN(const auto marked, client_.Head(marker()));
    fits = !used && !marked;
  }
  if (!fits) {
    return FailedPrecondition(Quote(prefix_.ToString()),
                              " holds none of this index's blobs, so nothing "
                              "was changed; check the bucket and the index");
  }
  RETURN_IF_ERROR(Stamp(S3Client::Existing::kReplace));
  return Verify();
}

absl::Status Bucket::health() const {
  const absl::MutexLock lock(&mutex_);
  return health_;
}

void Bucket::SetHealth(const absl::Status& status) {
  if (absl::IsCancelled(status)) return;
  bool news = false;
  {
    const absl::MutexLock lock(&mutex_);
    health_ = status.ok()
                  ? status
                  : absl::UnavailableError(absl::StrCat(
                        "its bucket can't be used: ", status.message()));
    // The first verdict is for whoever opens the store to report.
    news = was_usable_ == !status.ok();
    was_usable_ = status.ok();
  }
  if (!news) return;
  if (status.ok()) return Log(Severity::kInfo, "the bucket is back");
  Log(Severity::kWarning,
      absl::StrCat("the bucket can't be used: ", status.message()));
}

absl::Status Bucket::Explain(const absl::Status& status) {
  if (status.ok()) return status;
  ++failures_;
  // Later calls then fail at once, and don't each hold a thread for long.
  if (absl::IsUnavailable(status)) SetHealth(status);
  return absl::UnavailableError(
      absl::StrCat("its bucket failed: ", status.message()));
}

absl::Status Bucket::ExplainRead(const absl::Status& status) {
  if (!absl::IsNotFound(status) && !absl::IsOutOfRange(status))
    return Explain(status);
  RETURN_IF_ERROR(Explain(Verify()));
  return absl::DataLossError(status.message());
}

S3Address Bucket::AddressOf(const CopyName& name) const {
  const std::string text = name.ToString();
  return {prefix_.bucket,
          absl::StrCat(blobs().key, text.substr(0, 2), "/", text)};
}

std::optional<CopyName> Bucket::NameOf(const std::string& key) const {
  const auto name = CopyName::Parse(key.substr(key.rfind('/') + 1));
  return name && AddressOf(*name).key == key ? name : std::nullopt;
}

}  // namespace hasrun
