// The daemon's metrics. docs/monitoring.md lists them.
#ifndef HASRUN_SERVER_READINGS_H_
#define HASRUN_SERVER_READINGS_H_

#include <optional>
#include <string>

#include "absl/time/time.h"
#include "server/metrics/scrape.h"

namespace hasrun {

struct Cache;

void ReadProcess(absl::Time started,
                 std::optional<absl::Time> certificate_expiry, Scrape& scrape);

// Scans neither entries nor blobs. What can't be read is left out.
void ReadCache(Cache& cache, const std::string& directory, Scrape& scrape);

}  // namespace hasrun

#endif  // HASRUN_SERVER_READINGS_H_
