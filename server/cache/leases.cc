#include "server/cache/leases.h"

#include <algorithm>

#include "common/limits.h"
#include "server/cache/lease_ticket.h"

namespace hasrun {
namespace {

// Past this, holders' progress is dropped, and waiters wait to the end.
constexpr size_t kAllProgressBytes = 256 * limits::kMiB;

}  // namespace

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
    queue.owned |= alone_;
    const bool free = queue.holders.empty();
    if (standing == Standing::kReturningHolder) {
      const absl::Time since = std::min(ticket->claimant.since, clock_());
      Grant(*ticket, queue);
      ticket->claimant.since = since;
      if (free) SetProgress(queue, "");
      queue.seizing = true;
      Unsettle(ticket->name);
    } else if (free && !queue.owned) {
      queue.wanted |= standing == Standing::kNew;
      queue.in_doubt = !queue.elsewhere;
      if (queue.in_doubt) Unsettle(ticket->name);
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
  if (ticket.queue == nullptr) return News{ticket.state};
  const Queue& queue = *ticket.queue;
  if (!queue.holders.empty()) {
    return News{ticket.state, queue.holders.front()->claimant, queue.progress};
  }
  ticket.has_news = queue.in_doubt;
  if (queue.in_doubt) return std::nullopt;
  return News{ticket.state, queue.elsewhere, queue.progress};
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
    Unsettle(ticket.name);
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
  queue.elsewhere.reset();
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
    woken = Dismiss(queue, ending);
    Unsettle(ticket.name, static_cast<uint8_t>(ending));
  } else if (announced && handing_over_) {
    woken = MarkWaiters(queue);
    queue.wanted = true;
    queue.in_doubt = !queue.owned;
    if (queue.owned && queue.holders.empty() && !queue.waiters.empty()) {
      Grant(*queue.waiters.front(), queue);
      ++totals_.granted;
      ++totals_.handed_over;
    }
    Unsettle(ticket.name);
  }
  EraseIfEmpty(ticket.name);
  return woken;
}

Leases::Woken Leases::Dismiss(Queue& queue, Ending ending) {
  Woken woken = MarkWaiters(queue);
  const bool done = ending == Ending::kDone;
  for (const std::shared_ptr<Ticket>& waiter : queue.waiters) {
    waiter->state = done ? State::kDone : State::kUnstorable;
    waiter->queue = nullptr;
  }
  if (done) totals_.spared += queue.waiters.size();
  totals_.waiters -= queue.waiters.size();
  queue.waiters.clear();
  return woken;
}

void Leases::EraseIfEmpty(const Name& name) {
  const auto found = queues_.find(name);
  Queue& queue = found->second;
  if (!queue.holders.empty() || !queue.waiters.empty()) return;
  SetProgress(queue, "");
  // Even a bid that seemed to fail may have won.
  Unsettle(name);
  queues_.erase(found);
}

void Leases::Unsettle(const Name& name, uint8_t ending) {
  if (alone_) return;
  uint8_t& pending = unsettled_[name];
  if (ending != 0) pending = ending;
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
