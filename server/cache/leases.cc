#include "server/cache/leases.h"

#include <algorithm>

#include "common/limits.h"

namespace hasrun {
namespace {

// Past this, holders' progress is dropped, and waiters wait to the end.
constexpr size_t kAllProgressBytes = 256 * limits::kMiB;

}  // namespace

class Leases::Ticket {
 public:
  Name name;
  Holder claimant;
  std::function<void()> wake;

  // Guarded by the mutex of Leases.
  State state = State::kWaiting;
  bool has_news = true;
  // Null once it is in neither of a queue's lists.
  Queue* queue = nullptr;
  Tickets::iterator place;
};

std::shared_ptr<Leases::Ticket> Leases::Join(Name name, Standing standing,
                                             Holder claimant,
                                             std::function<void()> wake) {
  auto ticket = std::make_shared<Ticket>(
      Ticket{std::move(name), std::move(claimant), std::move(wake)});
  Woken woken;
  {
    const absl::MutexLock lock(&mutex_);
    Queue& queue = queues_[ticket->name];
    ticket->queue = &queue;
    ticket->place = queue.waiters.insert(queue.waiters.end(), ticket);
    ++totals_.waiters;
    const bool free = queue.holders.empty();
    if (standing == Standing::kReturningHolder) {
      const absl::Time since = std::min(ticket->claimant.since, clock_());
      Grant(*ticket, queue);
      ticket->claimant.since = since;
    } else if (standing == Standing::kNew && free && handing_over_) {
      Grant(*ticket, queue);
      ++totals_.granted;
    }
    if (free && !queue.holders.empty()) woken = MarkWaiters(queue);
  }
  Wake(woken);
  return ticket;
}

std::optional<Leases::News> Leases::TakeNews(Ticket& ticket) {
  const absl::MutexLock lock(&mutex_);
  if (!std::exchange(ticket.has_news, false)) return std::nullopt;
  if (ticket.state == State::kGranted) {
    return News{ticket.state, ticket.claimant};
  }
  if (ticket.queue == nullptr || ticket.queue->holders.empty()) {
    return News{ticket.state};
  }
  return News{ticket.state, ticket.queue->holders.front()->claimant,
              ticket.queue->progress};
}

void Leases::Share(Ticket& ticket, std::string progress) {
  Woken woken;
  {
    const absl::MutexLock lock(&mutex_);
    if (ticket.queue == nullptr || ticket.state != State::kGranted ||
        ticket.queue->holders.front().get() != &ticket) {
      return;
    }
    SetProgress(*ticket.queue, std::move(progress));
    woken = MarkWaiters(*ticket.queue);
  }
  Wake(woken);
}

void Leases::Leave(Ticket& ticket, Ending ending) {
  Wake(Remove(ticket, ending));
}

void Leases::StopHandingOver() {
  const absl::MutexLock lock(&mutex_);
  handing_over_ = false;
}

Leases::Totals Leases::totals() const {
  const absl::MutexLock lock(&mutex_);
  return totals_;
}

void Leases::Grant(Ticket& ticket, Queue& queue) {
  queue.holders.splice(queue.holders.end(), queue.waiters, ticket.place);
  --totals_.waiters;
  ++totals_.holders;
  ticket.state = State::kGranted;
  ticket.claimant.since = clock_();
}

void Leases::SetProgress(Queue& queue, std::string progress) {
  if (queue.progress) progress_bytes_ -= queue.progress->size();
  queue.progress = nullptr;
  if (progress.empty() ||
      progress_bytes_ + progress.size() > kAllProgressBytes) {
    return;
  }
  progress_bytes_ += progress.size();
  queue.progress = std::make_shared<std::string>(std::move(progress));
}

Leases::Woken Leases::Remove(Ticket& ticket, Ending ending) {
  const absl::MutexLock lock(&mutex_);
  if (ticket.queue == nullptr) return {};
  Queue& queue = *std::exchange(ticket.queue, nullptr);
  const bool held = ticket.state == State::kGranted;
  const bool announced = held && ticket.place == queue.holders.begin();
  (held ? queue.holders : queue.waiters).erase(ticket.place);
  --(held ? totals_.holders : totals_.waiters);
  if (announced) SetProgress(queue, "");

  Woken woken;
  if (held && ending != Ending::kFailed) {
    woken = MarkWaiters(queue);
    const bool done = ending == Ending::kDone;
    for (const std::shared_ptr<Ticket>& waiter : queue.waiters) {
      waiter->state = done ? State::kDone : State::kUnstorable;
      waiter->queue = nullptr;
    }
    if (done) totals_.spared += queue.waiters.size();
    totals_.waiters -= queue.waiters.size();
    queue.waiters.clear();
  } else if (announced && handing_over_) {
    woken = MarkWaiters(queue);
    if (queue.holders.empty() && !queue.waiters.empty()) {
      Grant(*queue.waiters.front(), queue);
      ++totals_.granted;
      ++totals_.handed_over;
    }
  }
  if (queue.holders.empty() && queue.waiters.empty()) {
    queues_.erase(ticket.name);
  }
  return woken;
}

Leases::Woken Leases::MarkWaiters(Queue& queue) {
  for (const std::shared_ptr<Ticket>& waiter : queue.waiters) {
    waiter->has_news = true;
  }
  return {queue.waiters.begin(), queue.waiters.end()};
}

void Leases::Wake(const Woken& tickets) {
  for (const std::shared_ptr<Ticket>& ticket : tickets) ticket->wake();
}

}  // namespace hasrun
