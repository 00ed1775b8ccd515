#pragma once

// The cascade: the fast model answers at once, and the strong model's answer follows if it differs.

#include <functional>
#include <memory>

#include "gateway/proxy/subrequest.h"

namespace tokenpace::gateway::cascade {

std::shared_ptr<RouteTechnique> read_table(const config::Setting& table);

bool will_cascade(const RequestContext& context);  // call it after run_request_hooks()

using StrongAnswer = std::function<void(const SubrequestReply&)>;
std::unique_ptr<net::Session> cascade(Worker& worker, std::unique_ptr<RequestContext> context,
                                      net::Responder& responder, StrongAnswer on_strong = nullptr);

// The same request again, not streamed, to the strong tier where there is one.
std::unique_ptr<RequestContext> asked_again(Worker& worker, const RequestContext& first,
                                            SubrequestKind subrequest);

bool asks_for_refinement(const net::HttpHead& head, const ConfigSnapshot& snapshot);
std::unique_ptr<net::Session> fetch_refinement(Worker& worker, const net::HttpHead& head,
                                               const Key* key, net::Responder& responder);

}  // namespace tokenpace::gateway::cascade
