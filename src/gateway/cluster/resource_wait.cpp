#include "gateway/cluster/resource_wait.h"

#include "gateway/proxy/responses.h"

namespace tokenpace::gateway {
namespace {

class ResourceWait final : public net::Session {
 public:
  ResourceWait(Worker& worker, net::ReceivedRequest request, Endpoint endpoint,
               net::Responder& responder, RequestHandler next, std::uint64_t id, Instant until)
      : worker_(worker),
        request_(std::move(request)),
        endpoint_(endpoint),
        responder_(responder),
        handler_(next),
        id_(id),
        until_(until),
        timer_(worker.loop(), [this] { look_again(); }) {
    timer_.set(now() + interval);
  }

 private:
  static constexpr Duration interval = 1ms;

  void look_again() {
    const Ownership found = worker_.shared_state().resources.find(id_, Resource::no_owner);
    if (found.kind == Ownership::Kind::unknown && now() < until_) {
      timer_.set(now() + interval);
      return;
    }
    handed_on_ = true;
    // A reload may have replaced its key meanwhile.
    const Authentication client = identify(request_.head, *worker_.worker_config()->snapshot,
                                           worker_.shared_state().host_policy, false);
    if (client.problem) {
      send(responder_, response_for(endpoint_.client, *client.problem));
      return;
    }
    next_ = handler_(worker_, request_, endpoint_, client.key, responder_);
  }

  void on_drained() override {
    if (next_) next_->on_drained();
  }

  // The next phase still runs, since it makes the request's record.
  void on_lost(Loss why) override {
    timer_.cancel();
    until_ = Instant::min();
    if (!handed_on_) look_again();
    if (next_) next_->on_lost(why);
  }

  Worker& worker_;
  net::ReceivedRequest request_;
  Endpoint endpoint_;
  net::Responder& responder_;
  RequestHandler handler_;
  std::uint64_t id_;
  Instant until_;
  net::Timer timer_;
  bool handed_on_ = false;
  std::unique_ptr<net::Session> next_;
};

}  // namespace

std::unique_ptr<net::Session> once_ids_are_known(Worker& worker, const Replica* replica,
                                                 net::ReceivedRequest& request, Endpoint endpoint,
                                                 const Key* key, net::Responder& responder,
                                                 RequestHandler next) {
  SharedState& shared_state = worker.shared_state();
  if (replica == nullptr) return next(worker, request, endpoint, key, responder);
  if (endpoint.call && !llm::dialect_of(endpoint.client).client.stores_replies &&
      !contains_any(request.body, {"\"file_id\"", "\"container\"", "\"cachedContents/"}))
    return next(worker, request, endpoint, key, responder);

  ResourceCheck ids(shared_state.resources, key);
  ids.check_request(request, endpoint);
  // Without keys, a file that was made elsewhere would make each call that uses it wait.
  const bool matters =
      ids.problem || contains(request.body, "\"previous_response_id\"") || !endpoint.call;
  if (!ids.unknown_id || !matters) return next(worker, request, endpoint, key, responder);
  const std::optional<Duration> patience = replica->patience();
  if (!patience && !ids.problem) return next(worker, request, endpoint, key, responder);
  if (!patience) {
    ++shared_state.turned_away;
    send(responder,
         response_for(
             endpoint.client,
             {503, "id_not_known_yet",
              "This replica does not know that id, and cannot reach the others. Try again."}));
    return nullptr;
  }
  return std::make_unique<ResourceWait>(worker, std::move(request), endpoint, responder, next,
                                        *ids.unknown_id, now() + *patience);
}

}  // namespace tokenpace::gateway
