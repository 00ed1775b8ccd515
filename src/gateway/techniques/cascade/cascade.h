#pragma once

// The cascade: the fast model answers at once, and the strong model's answer follows if it differs.

#include <memory>

#include "gateway/techniques/cache/semantic.h"

namespace tokenpace::gateway::cascade {

constexpr std::string_view refinements_path = "/refinements/";

bool will_cascade(Worker& worker, const RequestContext& context);  // call it after shape()

// `pending_entry`, which may be null, gets the strong model's answer.
std::unique_ptr<net::Session> cascade(Worker& worker, std::unique_ptr<RequestContext> context,
                                      net::Responder& responder,
                                      std::shared_ptr<cache::PendingCacheEntry> pending_entry);

std::unique_ptr<net::Session> fetch_refinement(Worker& worker, const net::HttpHead& head,
                                               const Key* key, net::Responder& responder);

}  // namespace tokenpace::gateway::cascade
