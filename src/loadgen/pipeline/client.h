#pragma once
// One thread's connections to every stage of a pipeline.

#include <memory>

#include "loadgen/pipeline/plan.h"

namespace tokenpace::pipeline {

// Its calls are Turns. Each stage has a pool of its own, of the size that `options` gives.
std::unique_ptr<llm::Client> make_client(TurnPlan plan, net::Loop& loop,
                                         const net::PoolOptions& options);

}  // namespace tokenpace::pipeline
