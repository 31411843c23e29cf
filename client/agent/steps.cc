// The requests that take a host through a step.
#include <memory>
#include <utility>

#include "client/agent/call.h"
#include "client/agent/operations.h"
#include "client/src/step/variables.h"
#include "common/status.h"

namespace hasrun::agent {
namespace {

// Each has a thread.
constexpr size_t kMostCalls = 4096;

enum class Afterwards { kStaysOpen, kIsOver };

absl::StatusOr<std::shared_ptr<Call>> FindCall(Host& host,
                                               const Fields& request,
                                               Afterwards afterwards) {
  const auto number = static_cast<uint64_t>(request.Number("call"));
  RETURN_IF_ERROR(request.status());
  const absl::MutexLock lock(&host.mu);
  const auto found = host.calls.find(number);
  if (found == host.calls.end())
    return InvalidArgument("no call ", number, " is open");
  std::shared_ptr<Call> call = found->second;
  if (afterwards == Afterwards::kIsOver) host.calls.erase(found);
  return call;
}

absl::StatusOr<HostedStep> ReadStep(Host& host, const Fields& request) {
  request.AllowOnly({"step"});
  HostedStep hosted = HostedStep::Read(host, request.Object("step"));
  if (hosted.step.recipe.fields().empty()) request.Fail("recipe", "given");
  RETURN_IF_ERROR(request.status());
  RETURN_IF_ERROR(hosted.Resolve(host));
  if (hosted.observed) return hosted;
  for (const std::string& name : hosted.variables) {
    if (!host.variables.contains(name)) continue;
    RETURN_IF_ERROR(
        AddVariable(name, host.variables.at(name), hosted.step.recipe));
  }
  return hosted;
}

}  // namespace

absl::Status Begin(Host& host, const Fields& request, Reply& reply) {
  ASSIGN_OR_RETURN(HostedStep hosted, ReadStep(host, request));
  auto call = std::make_shared<Call>(host, std::move(hosted));
  const bool must_compute = call->Start();
  RETURN_IF_ERROR(call->Describe(reply));
  if (!must_compute) return absl::OkStatus();
  const absl::MutexLock lock(&host.mu);
  if (host.leaving) return absl::CancelledError("the input has ended");
  if (host.calls.size() >= kMostCalls) {
    return absl::ResourceExhaustedError(
        absl::StrCat("more than ", kMostCalls, " steps are being computed"));
  }
  reply.header["call"] = ++host.last_call;
  host.calls.emplace(host.last_call, std::move(call));
  return absl::OkStatus();
}

absl::Status Explain(Host& host, const Fields& request, Reply& reply) {
  ASSIGN_OR_RETURN(HostedStep hosted, ReadStep(host, request));
  return Call(host, std::move(hosted)).Explain(reply);
}

absl::Status Note(Host& host, const Fields& request, Reply&) {
  ASSIGN_OR_RETURN(const auto call,
                   FindCall(host, request, Afterwards::kStaysOpen));
  request.AllowOnly({"call", "reports"});
  return call->Note(request.Objects("reports"));
}

absl::Status Append(Host& host, const Fields& request, Reply&) {
  request.AllowOnly({"call", "value"});
  const std::string value = request.Bytes("value");
  ASSIGN_OR_RETURN(const auto call,
                   FindCall(host, request, Afterwards::kStaysOpen));
  return call->Append(value);
}

absl::Status Finish(Host& host, const Fields& request, Reply& reply) {
  request.AllowOnly({"call", "value", "files", "left_out", "texts",
                     "unstorable", "own_directories"});
  const std::string value = request.Bytes("value");
  Call::Ending ending{absl::OkStatus(),       request.Bytes("unstorable"),
                      request.Named("files"), request.Paths("left_out"),
                      request.Paths("texts"), request.Paths("own_directories")};
  ASSIGN_OR_RETURN(const auto call,
                   FindCall(host, request, Afterwards::kIsOver));
  // The call keeps the error, as the reason for not storing.
  call->Append(value).IgnoreError();
  call->End(std::move(ending));
  return call->Describe(reply);
}

absl::Status Abandon(Host& host, const Fields& request, Reply&) {
  request.AllowOnly({"call"});
  ASSIGN_OR_RETURN(const auto call,
                   FindCall(host, request, Afterwards::kIsOver));
  call->End({absl::CancelledError("abandoned")});
  return absl::OkStatus();
}

void AbandonAll(Host& host) {
  absl::flat_hash_map<uint64_t, std::shared_ptr<Call>> calls;
  const absl::MutexLock lock(&host.mu);
  host.leaving = true;
  calls.swap(host.calls);
}

}  // namespace hasrun::agent
