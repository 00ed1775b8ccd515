#pragma once
// Parses the Prometheus page of vLLM, SGLang or llama.cpp.

#include <optional>
#include <string>
#include <string_view>

namespace tokenpace::llm {

// Since the engine started, over all its labels.
struct EngineTotals {
  std::optional<std::string> engine;
  std::optional<double> queue_s, queued, prefill_s, prefilled;
};

EngineTotals read_engine_metrics(std::string_view page);

struct EngineMeans {
  std::optional<double> queue_ms, prefill_ms;
};

// Per request, between two readings. llama.cpp counts no requests, so `requests` is used for it.
EngineMeans means_between(const EngineTotals& before, const EngineTotals& after, double requests);

}  // namespace tokenpace::llm
