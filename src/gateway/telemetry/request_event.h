#pragma once

// What a worker passes to telemetry, beside the record, when a request has ended.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gateway/telemetry/tenant.h"
#include "model/annotations.h"
#include "model/attempts.h"
#include "model/record.h"
#include "model/run.h"
#include "model/target.h"
#include "model/technique.h"

namespace tokenpace::telemetry {

// One target of one route. With no URL, it stands for the gateway's own refusals.
struct RouteTarget {
  Target target;
  Conditions conditions;
  bool one_of_several = false;
  std::uint64_t key = 0;  // the same after a reload, unless its conditions changed
};

struct RequestEvent {
  std::shared_ptr<const RouteTarget> route_target;
  TenantId tenant = everyone;
  std::string model;                  // as asked of the target
  std::optional<std::string> budget;  // the request's own, which may be empty
  bool stream = true;
  // Hashes: of the messages and the id by which a later request could continue it, and of what it
  // continues itself. 0 is none.
  std::uint64_t conversation = 0, stored_as = 0, continues = 0;
  std::optional<TraceParent> trace;
  std::vector<OtherAttempt> other_attempts;
  SubrequestKind subrequest = SubrequestKind::none;
  std::vector<Effect> effects;
  std::int64_t lost_prefix_tokens = 0;
};

}  // namespace tokenpace::telemetry
