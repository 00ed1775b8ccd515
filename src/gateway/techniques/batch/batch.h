#pragma once

// The batch lane's settings on a route. It has no hooks: it serves an API of its own.

#include "gateway/proxy/route_technique.h"

namespace tokenpace::gateway::batch {

struct BatchLane final : RouteTechnique {
  [[nodiscard]] std::string name() const override { return "batch"; }
  void prepare(const RouteDraft& draft) override;

  bool via_provider = false;
  std::int64_t concurrency = 4;
};

bool takes_batches(const ConfigSnapshot& snapshot);  // on any route

std::shared_ptr<RouteTechnique> read_table(const config::Setting& table);

}  // namespace tokenpace::gateway::batch
