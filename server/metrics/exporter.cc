#include "server/metrics/exporter.h"

#include <prometheus/exposer.h>

#include <exception>
#include <utility>

#include "common/status.h"
#include "common/text.h"

namespace hasrun {
namespace {

class Source final : public prometheus::Collectable {
 public:
  explicit Source(std::function<void(Scrape&)> read) : read_(std::move(read)) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    Scrape scrape;
    read_(scrape);
    return std::move(scrape).Finish();
  }

 private:
  const std::function<void(Scrape&)> read_;
};

}  // namespace

Exporter::Exporter() = default;
Exporter::~Exporter() = default;

absl::StatusOr<std::unique_ptr<Exporter>> Exporter::Start(
    const std::string& address, std::function<void(Scrape&)> read) {
  std::unique_ptr<Exporter> exporter(new Exporter);
  try {
    exporter->exposer_ = std::make_unique<prometheus::Exposer>(
        std::vector<std::string>{"listening_ports", address, "num_threads", "2",
                                 "request_timeout_ms", "5000"});
  } catch (const std::exception&) {
    return FailedPrecondition(
        "can't serve metrics on ", Quote(address),
        ": the address is in use, or is not one of this machine's; set "
        "'metrics' to another");
  }
  exporter->source_ = std::make_shared<Source>(std::move(read));
  exporter->exposer_->RegisterCollectable(exporter->source_);
  exporter->address_ =
      absl::StrCat(address.substr(0, address.rfind(':') + 1),
                   exporter->exposer_->GetListeningPorts().front());
  return exporter;
}

}  // namespace hasrun
