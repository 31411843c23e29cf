#include "client/agent/call.h"

#include <functional>
#include <utility>

#include "client/src/base/paths.h"
#include "client/src/step/declared_keying.h"
#include "client/src/step/explain_step.h"
#include "client/src/step/restore_entry.h"
#include "common/status.h"
#include "common/text.h"

namespace hasrun::agent {
namespace {

// A keying that lets the call add to the capture first, and judge it last.
template <typename Base>
class Completed : public Base {
 public:
  using Base::Base;

  absl::StatusOr<Recipe> Conclude(const Declaration& declaration,
                                  Capture& capture) override {
    RETURN_IF_ERROR(complete(capture));
    ASSIGN_OR_RETURN(Recipe recipe, Base::Conclude(declaration, capture));
    for (const Output& output : capture.outputs()) {
      if (output.name == kUndeclaredOutputs) return refuse_undeclared();
    }
    return recipe;
  }

  std::function<absl::Status(Capture&)> complete;
  std::function<absl::Status()> refuse_undeclared = [] {
    return InvalidArgument("no output may be named '.'");
  };
};

}  // namespace

Call::Call(Host& host, HostedStep hosted)
    : host_(host), hosted_(std::move(hosted)) {
  hosted_.step.notify = [this](absl::string_view message) {
    const absl::MutexLock lock(&mu_);
    hosted_.notices.push_back(ValidUtf8(message));
  };
  hosted_.work.compute = [this](const Declaration&, Streams& streams) {
    return AwaitHost(streams);
  };
  hosted_.work.replay = [this](const Streams& streams) {
    return KeepValue(streams);
  };
  if (!hosted_.observed) {
    auto keying = std::make_unique<Completed<DeclaredKeying>>(
        host.session, StandardInput::kUnreadOrDeclared);
    keying->complete = [this](Capture& capture) { return Complete(capture); };
    keying_ = std::move(keying);
    return;
  }
  auto keying = std::make_unique<Completed<ObservedKeying>>(
      host.session, hosted_.AsSubject(host));
  keying->complete = [this, observed = keying.get()](Capture& capture) {
    {
      const absl::MutexLock lock(&mu_);
      observed->SetArguments(ending_->texts);
    }
    return Complete(capture);
  };
  keying->refuse_undeclared = [this] {
    return FailedPrecondition(
        "the command wrote ",
        Quote(host_.session.workspace.NameFor(reports_->FindLeftover())),
        "; declare it with -o, or --ignore it");
  };
  const absl::Status added = keying->AddUpFront(hosted_.step.recipe);
  hosted_.work.uncacheable = std::string(added.message());
  reports_.emplace(host, *keying);
  keying_ = std::move(keying);
}

Call::~Call() {
  End({absl::CancelledError("abandoned")});
  if (thread_.joinable()) thread_.join();
}

bool Call::Start() {
  thread_ = std::thread([this] { Run(); });
  const auto has_looked = [this]() ABSL_SHARED_LOCKS_REQUIRED(mu_) {
    return state_ != State::kLooking;
  };
  const absl::MutexLock lock(&mu_, absl::Condition(&has_looked));
  return state_ == State::kComputing;
}

absl::Status Call::Explain(Reply& reply) {
  ASSIGN_OR_RETURN(
      const Explanation why,
      ExplainStep(host_.session, hosted_.step, hosted_.work, *keying_));
  Json& header = reply.header;
  if (why.hit) header["entry"] = reply.Describe(*why.hit);
  header["reason"] = ValidUtf8(why.reason);
  header["differences"] = Json::array();
  if (!why.nearest) return absl::OkStatus();
  header["nearest"] = reply.Describe(why.nearest->entry);
  for (const Difference& difference : why.nearest->differences)
    header["differences"].push_back(DescribeDifference(difference));
  return absl::OkStatus();
}

absl::Status Call::Note(absl::Span<const Fields> reports) {
  return WhileComputing([&] {
    if (!reports_) return InvalidArgument("the step isn't observed");
    for (const Fields& report : reports) RETURN_IF_ERROR(reports_->Add(report));
    return absl::OkStatus();
  });
}

absl::Status Call::Append(absl::string_view value) {
  return WhileComputing([&]() ABSL_SHARED_LOCKS_REQUIRED(mu_) {
    return streams_->output.Append(value);
  });
}

void Call::End(Ending ending) {
  const auto is_over = [this]() ABSL_SHARED_LOCKS_REQUIRED(mu_) {
    return state_ != State::kComputing;
  };
  const absl::MutexLock lock(&mu_);
  if (!ending_) ending_ = std::move(ending);
  mu_.Await(absl::Condition(&is_over));
}

absl::Status Call::Describe(Reply& reply) {
  constexpr std::array kOutcomes = {"hit", "stored", "unstored"};
  const absl::MutexLock lock(&mu_);
  Json& header = reply.header;
  header["notices"] = std::exchange(hosted_.notices, {});
  header["reason"] = ValidUtf8(result_.reason);
  if (state_ == State::kComputing) {
    header["outcome"] = "compute";
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(status_);
  header["outcome"] = kOutcomes[static_cast<size_t>(result_.outcome)];
  if (result_.entry) header["entry"] = reply.Describe(*result_.entry);
  if (value_) header["value"] = reply.Attach(*value_);
  return absl::OkStatus();
}

void Call::Run() {
  status_ =
      RunStep(host_.session, hosted_.step, hosted_.work, *keying_, result_);
  const absl::MutexLock lock(&mu_);
  state_ = State::kOver;
}

absl::StatusOr<std::string> Call::AwaitHost(Streams& streams) {
  const auto has_ended = [this]() ABSL_SHARED_LOCKS_REQUIRED(mu_) {
    return ending_.has_value();
  };
  const absl::MutexLock lock(&mu_);
  streams_ = &streams;
  state_ = State::kComputing;
  mu_.Await(absl::Condition(&has_ended));
  RETURN_IF_ERROR(ending_->failure);
  return first_error_.ok() ? ending_->unstorable
                           : std::string(first_error_.message());
}

absl::Status Call::KeepValue(const Streams& streams) {
  if (streams.output.digest().size_bytes() > kAttachedValueBytes)
    return absl::OkStatus();
  value_.emplace();
  return streams.output.ForEachChunk([&](absl::string_view chunk) {
    value_->append(chunk.data(), chunk.size());
    return absl::OkStatus();
  });
}

absl::Status Call::Complete(Capture& capture) {
  NamedBytes files;
  std::vector<std::string> left_out;
  std::vector<std::string> own;
  const Spool* value = nullptr;
  {
    const absl::MutexLock lock(&mu_);
    files = std::move(ending_->files);
    left_out = std::move(ending_->left_out);
    own = std::move(ending_->own_directories);
    value = &streams_->output;
  }
  // A result that spells out the workspace is tied to it already.
  std::erase_if(own, [&](const std::string& path) {
    return IsWithin(path, host_.session.workspace.root());
  });
  TextSearch& search = capture.search();
  for (const std::string& path : own)
    search.Add(path, TextSearch::Match::kAnywhere);
  if (!own.empty()) RETURN_IF_ERROR(SearchSpool(*value, search));
  ASSIGN_OR_RETURN(auto snapshots,
                   SnapshotFiles(host_.session, files, left_out));
  RETURN_IF_ERROR(capture.AddWritten(std::move(snapshots)));
  for (const std::string& path : own) {
    if (search.Found(path)) {
      return FailedPrecondition(
          "the result spells out ", Quote(path),
          ", which others don't have; write relative paths");
    }
  }
  return absl::OkStatus();
}

absl::Status Call::WhileComputing(absl::FunctionRef<absl::Status()> act) {
  const absl::MutexLock lock(&mu_);
  if (ending_) return InvalidArgument("the call has ended");
  absl::Status status = act();
  first_error_.Update(status);
  return status;
}

}  // namespace hasrun::agent
