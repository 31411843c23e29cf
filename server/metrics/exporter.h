#ifndef HASRUN_SERVER_METRICS_EXPORTER_H_
#define HASRUN_SERVER_METRICS_EXPORTER_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/metrics/scrape.h"

namespace prometheus {
class Collectable;
class Exposer;
}  // namespace prometheus

namespace hasrun {

// Serves /metrics over HTTP until it is destroyed.
class Exporter {
 public:
  // `read` fills in each scrape, on the exporter's own threads.
  static absl::StatusOr<std::unique_ptr<Exporter>> Start(
      const std::string& address, std::function<void(Scrape&)> read);
  ~Exporter();

  // HOST:PORT, with the port that was bound.
  const std::string& address() const { return address_; }

 private:
  Exporter();

  std::string address_;
  std::shared_ptr<prometheus::Collectable> source_;
  std::unique_ptr<prometheus::Exposer> exposer_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_METRICS_EXPORTER_H_
