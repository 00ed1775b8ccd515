#pragma once

#include <memory>
#include <string>

#include "gateway/leg.h"
#include "routing/ticket.h"

namespace tokenpace::gateway {

struct Attempt {
  routing::Grant grant;
  Manner manner;
  std::unique_ptr<Leg> leg;
  bool is_hedge = false;
  bool released = false;  // its slot has gone back
  bool outrun = false;
  Instant ended_at;
};

}  // namespace tokenpace::gateway
