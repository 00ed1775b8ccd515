#pragma once

// The state that a route's techniques keep between requests.

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "gateway/techniques/cache/answer_cache.h"
#include "gateway/techniques/cache/audit.h"
#include "gateway/techniques/cache/single_flight.h"
#include "gateway/techniques/keep_warm/warm_list.h"
#include "gateway/techniques/prompt_cache/prefix_breaks.h"

namespace tokenpace::gateway {

struct RouteCache {
  RouteCache(const config::CacheSettings& settings, std::uint64_t of)
      : identity(of),
        answers(settings),
        single_flight(answers.most_bytes(), answers.largest_answer()),
        audit(settings.max_error) {}

  const std::uint64_t identity;  // the same in every gateway whose route would answer alike
  cache::AnswerCache answers;
  cache::SingleFlight single_flight;
  cache::Audit audit;
  std::atomic<int> embedding = 0, checking = 0;  // calls under way
  std::atomic<int> late_in_a_row = 0;            // calls of the embedder
};

// Any thread may use it. A reload keeps the parts that still apply.
struct TechniqueState {
  std::shared_ptr<RouteCache> cache;
  std::shared_ptr<prompt_cache::PrefixBreaks> breaks;
  std::shared_ptr<keep_warm::WarmList> warm;
};

}  // namespace tokenpace::gateway
