// The one way in for every call: admission, a pool to run on, and the account
// of how it ended.
#ifndef HASRUN_SERVER_RPC_DISPATCHER_H_
#define HASRUN_SERVER_RPC_DISPATCHER_H_

#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/server_callback.h>

#include <array>
#include <atomic>
#include <functional>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"
#include "common/status.h"
#include "common/thread_pool.h"
#include "server/rpc/audit.h"
#include "server/rpc/caller.h"
#include "server/rpc/options.h"
#include "server/rpc/wire.h"

namespace hasrun {

// Pools of threads, so that slow work of one kind can't hold up another kind.
enum class Lane {
  kRead,
  // Mostly waits for syncs, which the waiters share, or for room.
  kWrite,
  // The pieces of streams, and batches of blobs. May wait on a bucket.
  kTransfer,
  // May take hours.
  kLong,
  // As kRead, for lookups in an index on this machine. A small one may be
  // answered on gRPC's own thread.
  kLookup,
};

struct Method {
  const char* name;
  Role role;
  Lane lane;
};

// gRPC's arguments to a unary method. Messages stay unparsed until their turn
// comes, so that a queued call takes no more memory than was sent.
struct UnaryCall {
  grpc::CallbackServerContext* context;
  const grpc::ByteBuffer* request;
  grpc::ByteBuffer* response;
};

// Thread-safe.
class Dispatcher {
 public:
  // A call in flight.
  class Call {
   public:
    // A lease lasts as long as a step, and costs little. It has its own limit,
    // no latency, and no part in IdleTime.
    enum class Kind { kUnary, kStream, kLease };

    Call(Dispatcher& dispatcher, grpc::CallbackServerContext& context,
         const Method& method, Kind kind);
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call();

    // Whether to take the call on: its token is good for the method, and the
    // daemon isn't overloaded.
    absl::Status CheckEntry() const;
    // Whether its token is still good. A stream asks between messages, which
    // also shows that it hasn't stalled.
    absl::Status CheckToken() const;
    // `namespace_name` is the request's. There is no other way to a scope.
    absl::StatusOr<Caller> Admit(absl::string_view namespace_name) const;
    // Counts a message as in memory until the call ends.
    void Charge(size_t size_bytes);
    // Says that only its caller's reading keeps it in flight from now on.
    void AwaitReader();
    // Notes how the call ends, logs a fault, and gives the status for gRPC.
    grpc::Status End(const absl::Status& status);

   private:
    friend class Dispatcher;

    // Whether a revocation has to look for it.
    bool IsLastingWithToken() const;
    void Enlist();

    Dispatcher& dispatcher_;
    grpc::CallbackServerContext& context_;
    const Method method_;
    const absl::StatusOr<Caller> caller_;
    const Kind kind_;
    const absl::Time start_ = absl::Now();
    bool admitted_ = false;
    bool enlisted_ = false;
    // Since when it may have been waiting for its caller.
    mutable std::atomic<int64_t> quiet_since_nanos_ = INT64_MAX;
    size_t charged_bytes_ = 0;
    absl::StatusCode code_ = absl::StatusCode::kCancelled;
  };

  Dispatcher(const RpcOptions& options, const Gatekeeper& gatekeeper,
             const AuditLog& audit_log);

  // Runs `handle(caller, request, response)`, which returns a status, on the
  // method's lane. A Response that is a std::string holds the encoded message.
  template <typename Request, typename Response, typename Handler>
  grpc::ServerUnaryReactor* Serve(const Method& method, const UnaryCall& call,
                                  Handler handle) {
    return Start(
        method, call,
        [this, method, call, handle](const Call& running) -> absl::Status {
          [[maybe_unused]] const AuditLog& audit_log = audit_log_;
          Request request;
          RETURN_IF_ERROR(Parse(*call.request, request));
          absl::string_view namespace_name;
          if constexpr (requires { request.namespace_name(); }) {
            namespace_name = request.namespace_name();
          } else if constexpr (requires { request.instance_name(); }) {
            namespace_name = request.instance_name();
          }
          ASSIGN_OR_RETURN(const Caller caller, running.Admit(namespace_name));
          Response response;
          if (!AuditedAct::Applies(method.name, method.role)) {
            RETURN_IF_ERROR(handle(caller, request, response));
          } else if constexpr (std::is_same_v<Response, std::string>) {
            return absl::InternalError("an encoded response can't be audited");
          } else {
            AuditedAct act(audit_log, method.name, caller, call.context->peer(),
                           request);
            const absl::Status status = handle(caller, request, response);
            act.End(status, response);
            RETURN_IF_ERROR(status);
          }
          *call.response = ToBuffer(std::move(response));
          return absl::OkStatus();
        });
  }

  // The same for a method that parses, admits and answers by itself.
  grpc::ServerUnaryReactor* Start(
      const Method& method, const UnaryCall& call,
      std::function<absl::Status(const Call&)> work);

  void Run(Lane lane, std::function<void()> task);

  // Ends the long calls and the streams of revoked tokens, idle ones too.
  void CancelRevokedCalls();

  // How long no call has been in flight.
  absl::Duration IdleTime() const;

 private:
  // Under overload, those who have stopped reading or sending make way.
  void CancelStalledCalls();

  const RpcOptions options_;
  const Gatekeeper& gatekeeper_;
  const AuditLog& audit_log_;
  // Apart from mutex_, since cancelling runs reactions.
  absl::Mutex lasting_calls_mutex_;
  std::atomic<int64_t> next_cancelling_nanos_ = 0;
  absl::flat_hash_set<Call*> lasting_calls_
      ABSL_GUARDED_BY(lasting_calls_mutex_);
  mutable absl::Mutex mutex_;
  size_t calls_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t streams_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t leases_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t message_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Time last_end_ ABSL_GUARDED_BY(mutex_) = absl::Now();
  std::atomic<bool> answering_in_place_ = false;
  std::array<ThreadPool, 4> pools_;
};

}  // namespace hasrun

#endif  // HASRUN_SERVER_RPC_DISPATCHER_H_
