#ifndef HASRUN_SERVER_METRICS_SCRAPE_H_
#define HASRUN_SERVER_METRICS_SCRAPE_H_

#include <prometheus/metric_family.h>

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"

namespace hasrun {

// The answer to one scrape, as it is put together. Numbers are kept where they
// arise and only read here, so that serving a call costs no registry's locks.
class Scrape {
 public:
  using Labels = std::vector<prometheus::ClientMetric::Label>;

  // Each adds one series to the family "hasrun_" + `name`.
  void Counter(absl::string_view name, absl::string_view help, double value,
               Labels labels = {});
  void Gauge(absl::string_view name, absl::string_view help, double value,
             Labels labels = {});
  void Histogram(absl::string_view name, absl::string_view help,
                 prometheus::ClientMetric::Histogram value, Labels labels);

  std::vector<prometheus::MetricFamily> Finish() && {
    return std::move(families_);
  }

 private:
  prometheus::ClientMetric& Add(absl::string_view name, absl::string_view help,
                                prometheus::MetricType type, Labels labels);

  std::vector<prometheus::MetricFamily> families_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_METRICS_SCRAPE_H_
