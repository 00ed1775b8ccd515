#pragma once

// The requests of OpenTelemetry's exporters. They may hold prompts, so none goes to a target.

#include <memory>

#include "gateway/server/request_router.h"

namespace tokenpace::gateway {

// In any spelling, such as /v1/v1/traces from an endpoint that was given the base URL.
bool is_an_export(const net::HttpHead& head);

std::unique_ptr<net::Session> serve_export(Worker& worker, const Services& services,
                                           net::ReceivedRequest&& request, const Key* key,
                                           net::Responder& responder);

}  // namespace tokenpace::gateway
