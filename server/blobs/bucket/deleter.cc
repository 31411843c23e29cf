#include "server/blobs/bucket/deleter.h"

#include <unistd.h>

#include <utility>
#include <vector>

#include "common/files.h"
#include "common/parallel.h"
#include "common/status.h"
#include "server/log/log.h"

namespace hasrun {
namespace {

constexpr size_t kJobsKept = 1'000'000;
constexpr size_t kJobsAtOnce = 256;
constexpr size_t kRequestsAtOnce = 16;
constexpr absl::Duration kRest = absl::Seconds(1);
constexpr absl::Duration kTimeToFinish = absl::Seconds(2);

}  // namespace

Deleter::Deleter(Bucket& bucket, PieceCache& cache, std::string directory)
    : bucket_(bucket), cache_(cache), directory_(std::move(directory)) {
  MakeDirectories(directory_, 0700).IgnoreError();
  for (const std::string& file :
       ListDirectory(directory_).value_or(std::vector<std::string>())) {
    if (const auto name = CopyName::Parse(file)) {
      jobs_.push_back(
          {*name, ReadFile(NotePath(*name), 4096).value_or(""), false});
    }
  }
  thread_ = std::thread([this] { Work(); });
}

Deleter::~Deleter() {
  const bool usable = bucket_.health().ok();
  {
    const absl::MutexLock lock(&mutex_);
    const auto done = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
      return deleting_.empty();
    };
    if (usable) mutex_.AwaitWithTimeout(absl::Condition(&done), kTimeToFinish);
    stopping_ = true;
  }
  bucket_.client().Cancel();
  thread_.join();
}

std::string Deleter::NotePath(const CopyName& name) const {
  return absl::StrCat(directory_, "/", name.ToString());
}

void Deleter::Began(const CopyName& name, const S3Upload& upload) {
  // Without the note, the upload is aborted once it is old.
  const auto file = Open(NotePath(name), O_WRONLY | O_CREAT, 0600);
  if (file.ok()) WriteAll(file->get(), upload.id).IgnoreError();
}

void Deleter::Completed(const CopyName& name) {
  unlink(NotePath(name).c_str());
}

void Deleter::Delete(const CopyName& name, std::string upload_id) {
  const absl::MutexLock lock(&mutex_);
  if (jobs_.size() >= kJobsKept) return;
  if (deleting_.insert(name).second || !upload_id.empty()) {
    jobs_.push_back({name, std::move(upload_id)});
  }
}

bool Deleter::IsDeleting(const CopyName& name) const {
  const absl::MutexLock lock(&mutex_);
  return deleting_.contains(name);
}

uint64_t Deleter::waiting() const {
  const absl::MutexLock lock(&mutex_);
  return deleting_.size();
}

std::shared_ptr<void> Deleter::Protect(const CopyName& name) {
  const absl::MutexLock lock(&mutex_);
  ++readers_[name];
  return {nullptr, [this, name](void*) {
            const absl::MutexLock lock(&mutex_);
            if (--readers_[name] == 0) readers_.erase(name);
          }};
}

absl::Status Deleter::Do(const Job& job) {
  RETURN_IF_ERROR(bucket_.health());
  const S3Address address = bucket_.AddressOf(job.name);
  if (!job.upload_id.empty()) {
    RETURN_IF_ERROR(bucket_.client().AbortUpload({address, job.upload_id}));
  }
  Completed(job.name);
  if (!job.with_object) return absl::OkStatus();
  RETURN_IF_ERROR(bucket_.client().Delete(address));
  cache_.DropAll(job.name);
  return absl::OkStatus();
}

void Deleter::Work() {
  const auto wanted = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return stopping_ || !jobs_.empty();
  };
  bool complained = false;
  while (true) {
    std::vector<Job> batch;
    {
      const absl::MutexLock lock(&mutex_, absl::Condition(&wanted));
      if (stopping_) return;
      for (size_t left = jobs_.size(); left > 0 && batch.size() < kJobsAtOnce;
           --left) {
        Job job = std::move(jobs_.front());
        jobs_.pop_front();
        readers_.contains(job.name) ? jobs_.push_back(std::move(job))
                                    : batch.push_back(std::move(job));
      }
    }
    std::vector<absl::Status> outcomes(batch.size(), absl::CancelledError());
    const absl::Status status =
        ParallelFor(batch.size(), kRequestsAtOnce, [&](size_t i) {
          outcomes[i] = Do(batch[i]);
          // A refusal may be of one object alone.
          return absl::IsUnavailable(outcomes[i]) ? outcomes[i]
                                                  : absl::OkStatus();
        });
    absl::Status refusal;
    for (const absl::Status& outcome : outcomes) {
      if (status.ok() && !absl::IsCancelled(outcome)) refusal.Update(outcome);
    }
    if (!refusal.ok() && !std::exchange(complained, true)) {
      Log(Severity::kWarning,
          Annotate(refusal, "deleting from the bucket").message());
    }
    const absl::MutexLock lock(&mutex_);
    for (size_t i = 0; i < batch.size(); ++i) {
      // What was refused is a stray, and is met again with the others.
      if (outcomes[i].ok() ||
          (status.ok() && !absl::IsCancelled(outcomes[i]))) {
        deleting_.erase(batch[i].name);
      } else {
        jobs_.push_back(std::move(batch[i]));
      }
    }
    if (batch.empty() || !status.ok())
      mutex_.AwaitWithTimeout(absl::Condition(&stopping_), kRest);
  }
}

}  // namespace hasrun
