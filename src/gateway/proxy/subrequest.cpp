#include "gateway/proxy/subrequest.h"

#include "gateway/proxy/proxy_session.h"
#include "gateway/proxy/request_memory.h"

namespace tokenpace::gateway {
namespace {

// With no client to give up, something must.
Duration patience_for(SubrequestKind errand) {
  if (errand == SubrequestKind::embedding) return 10s;
  return errand == SubrequestKind::keep_warm ? 2min : 10min;
}

class Subrequest final : public net::Session, net::Responder {
 public:
  Subrequest(Worker& worker, std::uint64_t number, std::unique_ptr<RequestContext> order,
             std::function<void(SubrequestReply)> done)
      : later_(worker.loop(),
               [this, &worker, number, done = std::move(done)] {
                 worker.let_go(number);
                 done(std::move(reply_));
               }),
        memory_(order->request.memory.another()) {
    order->on_end = [this, earlier = std::move(order->on_end)](RequestContext& ended,
                                                               const RequestResult& ending) {
      if (earlier) earlier(ended, ending);
      reply_.record = ending.record;
      if (ending.upstream != nullptr) reply_.label = ending.upstream->label;
      reply_.may_be_kept = ending.may_be_kept;
      later_.set(now());
    };
    relay_.emplace(worker, std::move(order), static_cast<net::Responder&>(*this));
  }

  void on_lost(Loss why) override { relay_->on_lost(why); }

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
  Instant flush(bool /*stamped*/) override { return now(); }
  void end(bool /*then_close*/) override {}
  void hang_up() override { reply_.status = 0; }
  [[nodiscard]] std::size_t unsent_bytes() const override { return 0; }

  SubrequestReply reply_;
  net::Timer later_;
  net::Reservation memory_;
  std::optional<ProxySession> relay_;
};

}  // namespace

std::uint64_t call_within(Worker& worker, std::unique_ptr<RequestContext> order,
                          std::function<void(SubrequestReply)> done) {
  const std::uint64_t number = worker.new_number();
  worker.keep(number,
              std::make_unique<Subrequest>(worker, number, std::move(order), std::move(done)));
  return number;
}

std::unique_ptr<RequestContext> errand_for(Worker& worker,
                                           std::shared_ptr<const WorkerConfig> posting,
                                           const Route& route, SubrequestKind errand,
                                           net::ReceivedRequest request, const Key* key) {
  SharedState& commons = worker.commons();
  request.memory = reservation_for(commons, request.head, key);
  if (!request.memory.try_resize(net::bytes_to_reserve(request.head, request.body.size()),
                                 net::MemoryBudget::Use::request))
    return nullptr;
  auto order = std::make_unique<RequestContext>(std::move(posting), std::move(request), key);
  order->route = &route;
  if (read_call(*order, commons.resources)) return nullptr;
  order->errand = errand;
  order->patience = patience_for(errand);
  order->spans.reset();
  order->budget = route.settings.budget ? std::optional<std::string>("") : std::nullopt;
  routing::RouteRequest& demand = order->demand;
  demand.clauses = {};
  demand.limits = {};
  demand.may_hedge = false;
  demand.typical = errand != SubrequestKind::keep_warm;
  demand.priority = errand == SubrequestKind::check ? Priority::batch
                                                    : std::max(demand.priority, Priority::standard);
  return order;
}

std::unique_ptr<RequestContext> asked_again(Worker& worker, const RequestContext& first,
                                            SubrequestKind errand) {
  const std::array<BodyField, 2> whole{{{"stream", ""}, {"stream_options", ""}}};
  auto order = errand_for(worker, first.posting, *first.route, errand,
                          {first.request.head, with_members(first.body, whole), now()}, first.key);
  if (order) order->demand.preferred = first.route->cascade.strong;
  return order;
}

}  // namespace tokenpace::gateway
