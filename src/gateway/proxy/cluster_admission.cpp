#include "gateway/proxy/cluster_admission.h"

#include "gateway/proxy/request_outcome.h"

namespace tokenpace::gateway {
namespace {

class ClusterAdmission final : public net::Session {
 public:
  ClusterAdmission(Worker& worker, std::unique_ptr<RequestContext> context,
                   net::Responder& responder, NextPhase next)
      : worker_(worker),
        responder_(responder),
        context_(std::move(context)),
        next_phase_(next),
        timer_(worker.loop(), [this] { try_again(); }) {
    timer_.set(worker.now() + pause);
  }

 private:
  static constexpr Duration pause = 1ms;

  void try_again() {
    if (worker_.shared_state().dispatcher.enter_if_sure(context_->ticket)) {
      next_ = next_phase_(worker_, std::move(context_), responder_);
    } else {
      timer_.set(worker_.now() + pause);
    }
  }

  void on_drained() override {
    if (next_) next_->on_drained();
  }

  void on_lost(Loss why) override {
    timer_.cancel();
    if (next_) next_->on_lost(why);
    if (const std::unique_ptr<RequestContext> context = std::move(context_);
        context && (context->is_call() || context->wants_record))
      give_up_unsent(worker_, *context, responder_, why);
  }

  Worker& worker_;
  net::Responder& responder_;
  std::unique_ptr<RequestContext> context_;  // until it is admitted
  NextPhase next_phase_;
  net::Timer timer_;
  std::unique_ptr<net::Session> next_;
};

}  // namespace

std::unique_ptr<net::Session> admit_in_cluster(Worker& worker,
                                               std::unique_ptr<RequestContext> context,
                                               net::Responder& responder, NextPhase next) {
  if (worker.shared_state().dispatcher.enter_if_sure(context->ticket))
    return next(worker, std::move(context), responder);
  return std::make_unique<ClusterAdmission>(worker, std::move(context), responder, next);
}

}  // namespace tokenpace::gateway
