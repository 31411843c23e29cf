#ifndef HASRUN_CLIENT_SRC_TRANSPORT_CONNECTION_H_
#define HASRUN_CLIENT_SRC_TRANSPORT_CONNECTION_H_

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <atomic>
#include <memory>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "client/src/base/activity.h"
#include "client/src/config/settings.h"
#include "client/src/transport/link_gauge.h"
#include "proto/grpc_status.h"

namespace hasrun {

// Makes calls to one server, with deadlines, and tries them again with back-off
// while it is busy or restarting. Of a cluster's daemons it uses one at a time,
// chosen at random, and moves on when that one fails. Thread-safe.
class Connection {
 public:
  using Channel = std::shared_ptr<grpc::Channel>;
  using Attempt =
      absl::FunctionRef<absl::Status(const Channel&, grpc::ClientContext&)>;

  Connection(ServerSettings settings, Activity& activity);

  // Repeats `attempt` while it returns Unavailable, giving each `timeout`. An
  // attempt that got on with a transfer starts the patience anew. One that
  // times out is repeated once, if there is another daemon.
  absl::Status Call(absl::Duration timeout, Attempt attempt);

  // A single attempt, for a caller that has its own way of trying again.
  absl::Status CallOnce(absl::Duration timeout, Attempt attempt);

  // Call(kTimeout, &v1::Cache::Stub::Publish, request)
  template <typename Stub, typename Request, typename Response>
  absl::StatusOr<Response> Call(
      absl::Duration timeout,
      grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                   Response*),
      const Request& request) {
    Response response;
    const absl::Status status = Call(
        timeout, [&](const Channel& channel, grpc::ClientContext& context) {
          return FromGrpc(
              (Stub(channel).*method)(&context, request, &response));
        });
    if (!status.ok()) return status;
    return response;
  }

  // How long to keep trying a server that can't be reached. It starts short,
  // since a step is waiting to run.
  void set_patience(absl::Duration patience) {
    patience_millis_ = absl::ToInt64Milliseconds(patience);
  }

  // Why the server is sure to refuse a write, if it is: nothing need be sent.
  absl::Status CheckWritable() ABSL_LOCKS_EXCLUDED(calls_mu_);

  // Ends the calls in flight, and fails later ones, with Cancelled.
  void Cancel() ABSL_LOCKS_EXCLUDED(calls_mu_);

  bool is_cluster() const { return members_ > 1; }
  const ServerSettings& settings() const { return settings_; }
  Activity& activity() const { return activity_; }
  LinkGauge& uplink() { return uplink_; }
  LinkGauge& downlink() { return downlink_; }

 private:
  absl::StatusOr<Channel> GetChannel() ABSL_LOCKS_EXCLUDED(channel_mu_);
  // After `status`, says whether the link was at fault rather than the daemon.
  bool DropChannel(const Channel& channel, const absl::Status& status)
      ABSL_LOCKS_EXCLUDED(channel_mu_);
  void ChooseAnewIfDue() ABSL_LOCKS_EXCLUDED(channel_mu_, calls_mu_);
  absl::Status TryOnce(const Channel& channel, absl::Duration timeout,
                       Attempt attempt) ABSL_LOCKS_EXCLUDED(calls_mu_);
  absl::Status NameServer(const absl::Status& status) const;

  const ServerSettings settings_;
  const size_t members_;
  Activity& activity_;
  std::atomic<int64_t> patience_millis_ = 50;
  LinkGauge uplink_;
  LinkGauge downlink_;

  absl::Mutex channel_mu_;
  Channel channel_ ABSL_GUARDED_BY(channel_mu_);
  // The address in use, or the one to try first, and when to choose another.
  size_t member_ ABSL_GUARDED_BY(channel_mu_) = 0;
  absl::Time choice_due_ ABSL_GUARDED_BY(channel_mu_) = absl::InfinitePast();
  absl::Mutex calls_mu_;
  absl::flat_hash_set<grpc::ClientContext*> calls_ ABSL_GUARDED_BY(calls_mu_);
  // Set once the server has rejected the token.
  absl::Status rejection_ ABSL_GUARDED_BY(calls_mu_);
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_TRANSPORT_CONNECTION_H_
