#include "gateway/proxy/subrequest.h"

#include "gateway/proxy/proxy_session.h"
#include "gateway/proxy/request_memory.h"

namespace tokenpace::gateway {
namespace {

// A subrequest has no client that could give up, so it needs a timeout of its own.
Duration patience_for(SubrequestKind subrequest) {
  if (subrequest == SubrequestKind::embedding) return 10s;
  return subrequest == SubrequestKind::keep_warm ? 2min : 10min;
}

class Subrequest final : public net::Session, net::Responder {
 public:
  Subrequest(Worker& worker, std::uint64_t number, std::unique_ptr<RequestContext> context,
             std::function<void(SubrequestReply)> done)
      : worker_(worker),
        later_(worker.loop(),
               [this, &worker, number, done = std::move(done)] {
                 worker.release(number);
                 done(std::move(reply_));
               }),
        memory_(context->request.memory.another()) {
    context->on_end = [this, earlier = std::move(context->on_end)](RequestContext& ended,
                                                                   const RequestResult& result) {
      if (earlier) earlier(ended, result);
      reply_.record = result.record;
      if (result.upstream != nullptr) reply_.label = result.upstream->label;
      reply_.may_be_kept = result.may_be_kept;
      later_.set(worker_.now());
    };
    proxy_.emplace(worker, std::move(context), static_cast<net::Responder&>(*this));
  }

  void on_lost(Loss why) override { proxy_->on_lost(why); }

 private:
  void begin(int status, std::string_view /*lines*/,
             std::optional<std::uint64_t> /*length*/) override {
    reply_.status = status;
  }
  void chunk(std::string_view bytes) override {
    const std::size_t size = reply_.body.size() + bytes.size();
    if (size > llm::ReplyReader::max_reply_bytes ||
        !memory_.try_resize(2 * size, net::MemoryBudget::Use::finished_reply))
      hang_up();
    if (reply_.status != 0) reply_.body += bytes;
  }
  Instant flush(bool /*stamped*/) override { return worker_.now(); }
  void end(bool /*then_close*/) override {}
  void hang_up() override { reply_.status = 0; }
  [[nodiscard]] std::size_t unsent_bytes() const override { return 0; }

  Worker& worker_;
  SubrequestReply reply_;
  net::Timer later_;
  net::Reservation memory_;
  std::optional<ProxySession> proxy_;
};

}  // namespace

std::uint64_t call_within(Worker& worker, std::unique_ptr<RequestContext> context,
                          std::function<void(SubrequestReply)> done) {
  const std::uint64_t number = worker.new_number();
  worker.detach(number,
                std::make_unique<Subrequest>(worker, number, std::move(context), std::move(done)));
  return number;
}

std::unique_ptr<RequestContext> subrequest_for(Worker& worker,
                                               std::shared_ptr<const WorkerConfig> worker_config,
                                               const Route& route, SubrequestKind subrequest,
                                               net::ReceivedRequest request, const Key* key) {
  SharedState& shared_state = worker.shared_state();
  request.memory = reservation_for(shared_state, request.head, key);
  if (!request.memory.try_resize(net::bytes_to_reserve(request.head, request.body.size()),
                                 net::MemoryBudget::Use::request))
    return nullptr;
  auto context =
      std::make_unique<RequestContext>(std::move(worker_config), std::move(request), key);
  context->route = &route;
  if (read_call(*context, shared_state.resources)) return nullptr;
  context->subrequest = subrequest;
  context->patience = patience_for(subrequest);
  context->spans.reset();
  context->budget = route.settings.budget ? std::optional<std::string>("") : std::nullopt;
  routing::RouteRequest& route_request = context->route_request;
  route_request.clauses = {};
  route_request.limits = {};
  route_request.may_hedge = false;
  route_request.typical = subrequest != SubrequestKind::keep_warm;
  route_request.priority =
      subrequest == SubrequestKind::check || subrequest == SubrequestKind::verification
          ? Priority::batch
          : std::max(route_request.priority, Priority::standard);
  return context;
}

}  // namespace tokenpace::gateway
