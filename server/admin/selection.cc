#include "server/admin/selection.h"

#include <set>
#include <vector>

#include "absl/strings/match.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

absl::StatusOr<std::vector<std::string>> NamesOf(Index& index,
                                                 const Selection& selection) {
  if (!selection.namespace_name.empty()) return {{selection.namespace_name}};
  ASSIGN_OR_RETURN(const auto usage, index.ListUsage());
  std::vector<std::string> names;
  names.reserve(usage.size());
  for (const auto& [name, used] : usage) names.push_back(name);
  return names;
}

absl::Status Resolve(Index& index, const Selection& selection,
                     absl::Span<const std::string> names,
                     const std::string& prefix, std::set<EntryId>& ids) {
  ASSIGN_OR_RETURN(const Fingerprint first, FirstWithPrefix(prefix));
  std::set<Fingerprint> fitting;
  for (const std::string& name : names) {
    for (const KeySpace space : {KeySpace::kRecipe, KeySpace::kAction}) {
      RETURN_IF_ERROR(index.ListEntries(
          {.namespaces = {name}, .space = space, .first_fingerprint = first},
          [&](absl::string_view, const Fingerprint& found, const EntryView&) {
            if (!absl::StartsWith(found.ToString(), prefix)) return false;
            fitting.insert(found);
            ids.insert({name, found, space});
            return fitting.size() < 2;
          }));
    }
  }
  if (fitting.size() > 1) {
    return InvalidArgument("several fingerprints start with ", prefix,
                           "; give more digits");
  }
  if (!fitting.empty()) return absl::OkStatus();
  return absl::NotFoundError(
      absl::StrCat("no fingerprint in ",
                   selection.namespace_name.empty()
                       ? "any namespace"
                       : "the namespace " + Quote(selection.namespace_name),
                   " starts with ", prefix));
}

absl::StatusOr<bool> Matches(Index& index, const v1::Selector& selector,
                             const EntryId& id, const EntryStats& stats,
                             absl::Time now) {
  const auto is_since = [&](absl::Time time, uint64_t seconds) {
    return seconds == 0 ||
           absl::ToDoubleSeconds(now - time) >= static_cast<double>(seconds);
  };
  if ((selector.pinned() && !stats.pinned) ||
      !is_since(stats.created, selector.older_than_seconds()) ||
      !is_since(stats.last_used, selector.unused_for_seconds())) {
    return false;
  }
  if (selector.label().empty() && selector.user().empty()) return true;
  ASSIGN_OR_RETURN(const auto entry, ReadEntry(index, id));
  return entry && HasProvenance(*entry, selector.label(), selector.user());
}

absl::Status VisitNamed(
    Index& index, const Selection& selection,
    const std::optional<EntryId>& after,
    absl::FunctionRef<bool(const EntryId&, const EntryStats&)> visit) {
  ASSIGN_OR_RETURN(const auto names, NamesOf(index, selection));
  std::set<EntryId> named;
  for (const std::string& prefix : selection.selector.fingerprints()) {
    RETURN_IF_ERROR(Resolve(index, selection, names, prefix, named));
  }
  const std::vector<EntryId> ids(
      after ? named.upper_bound(*after) : named.begin(), named.end());
  ASSIGN_OR_RETURN(const auto found, index.ReadStats(ids));
  for (size_t i = 0; i < ids.size(); ++i) {
    const std::optional<EntryStats>& stats = found[i];
    if (stats && !visit(ids[i], *stats)) break;
  }
  return absl::OkStatus();
}

}  // namespace

bool Selection::IsOpen() const {
  return selector.fingerprints().empty() && selector.label().empty() &&
         selector.user().empty() && selector.older_than_seconds() == 0 &&
         selector.unused_for_seconds() == 0 && !selector.pinned();
}

absl::Status Select(Cache& cache, const Selection& selection,
                    const std::optional<EntryId>& after,
                    const Cancelled& cancelled, SelectionVisitor visit) {
  // On a full disk this fails, and the entries can be chosen even so.
  cache.use_log.Flush().IgnoreError();
  Index& index = cache.storage.index;
  const absl::Time now = cache.storage.Now();
  absl::Status failure;
  const auto consider = [&](const EntryId& id, const EntryStats& stats) {
    absl::StatusOr<bool> result =
        cancelled() ? absl::CancelledError()
                    : Matches(index, selection.selector, id, stats, now);
    if (result.ok()) result = *result ? visit(id, stats) : true;
    failure = result.status();
    return result.value_or(false);
  };
  RETURN_IF_ERROR(
      selection.selector.fingerprints().empty()
          ? index.ScanStats(selection.namespace_name, after, consider)
          : VisitNamed(index, selection, after, consider));
  return failure;
}

absl::StatusOr<std::optional<v1::Entry>> ReadEntry(Index& index,
                                                   const EntryId& id) {
  std::optional<std::string> encoded;
  RETURN_IF_ERROR(index.ReadEntries({id.namespace_name}, id.space,
                                    {id.fingerprint},
                                    [&](const EntryView* view) {
                                      if (view) encoded.emplace(view->encoded);
                                      return true;
                                    }));
  if (!encoded) return std::nullopt;
  ASSIGN_OR_RETURN(v1::Entry entry, ParseStoredEntry(*encoded));
  return entry;
}

absl::Status Summarize(Index& index, const EntryId& id, const EntryStats& stats,
                       v1::EntrySummary& summary) {
  ASSIGN_OR_RETURN(const auto entry, ReadEntry(index, id));
  if (entry) *summary.mutable_provenance() = entry->provenance();
  summary.set_namespace_name(id.namespace_name);
  summary.set_fingerprint(std::string(id.fingerprint.bytes()));
  summary.set_size_bytes(stats.size_bytes);
  summary.set_hits(stats.hits);
  summary.set_last_used_unix_micros(absl::ToUnixMicros(stats.last_used));
  summary.set_pinned(stats.pinned);
  return absl::OkStatus();
}

}  // namespace hasrun
