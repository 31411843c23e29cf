#include "server/metrics/scrape.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace hasrun {

using prometheus::MetricFamily;
using prometheus::MetricType;

void Scrape::Counter(absl::string_view name, absl::string_view help,
                     double value, Labels labels) {
  Add(name, help, MetricType::Counter, std::move(labels)).counter.value = value;
}

void Scrape::Gauge(absl::string_view name, absl::string_view help, double value,
                   Labels labels) {
  Add(name, help, MetricType::Gauge, std::move(labels)).gauge.value = value;
}

void Scrape::Histogram(absl::string_view name, absl::string_view help,
                       prometheus::ClientMetric::Histogram value,
                       Labels labels) {
  Add(name, help, MetricType::Histogram, std::move(labels)).histogram =
      std::move(value);
}

prometheus::ClientMetric& Scrape::Add(absl::string_view name,
                                      absl::string_view help, MetricType type,
                                      Labels labels) {
  const std::string full_name = absl::StrCat("hasrun_", name);
  auto family = std::ranges::find(families_, full_name, &MetricFamily::name);
  if (family == families_.end()) {
    family = families_.insert(family, {full_name, std::string(help), type});
  }
  prometheus::ClientMetric& series = family->metric.emplace_back();
  series.label = std::move(labels);
  return series;
}

}  // namespace hasrun
