#pragma once

// The state of one attempt to answer a request: the first, a retry, a hedge or a failover.

#include <memory>

#include "gateway/proxy/side_request.h"
#include "gateway/proxy/upstream_request.h"
#include "gateway/routing/ticket.h"

namespace tokenpace::gateway {

struct Attempt {
  routing::Lease lease;
  UpstreamOptions options;
  std::unique_ptr<UpstreamRequest> upstream_request;
  std::unique_ptr<SideRequest> side;
  bool began_translated = false, began_without_model = false;  // before any refusal
  int corrections = 0;  // of its parameters, each after a refusal
  bool tried_fresh_key = false;
  std::unique_ptr<net::Timer> key_timer;  // while it waits for one
  bool is_hedge = false;
  bool is_backup = false;   // it began beside one that seemed to have hung
  bool seems_hung = false;  // so a backup was sent
  bool released = false;    // its slot has been released
  bool outrun = false;
  std::optional<double> wait_left_ms;  // by the forecast, when a hedge outran it
  Instant ended_at;
};

}  // namespace tokenpace::gateway
