#include "loadgen/runner/metrics_reader.h"

#include <utility>

#include "base/error.h"
#include "llm/client/probe.h"
#include "llm/dialect/dialect.h"

namespace tokenpace::loadgen {

MetricsReader::MetricsReader(const Target& page, net::Route route,
                             std::function<bool()> interrupted)
    : request_{.method = "GET",
               .path = page.url.path.size() > 1 ? page.url.path : "/metrics",
               .headers = page.headers},
      route_(std::move(route)),
      interrupted_(std::move(interrupted)) {
  if (!page.url.query.empty()) request_.path += "?" + page.url.query;
}

MetricsReader MetricsReader::beside(const TargetState& target_state,
                                    std::function<bool()> interrupted) {
  MetricsReader reader({.headers = llm::request_headers(target_state.target)}, target_state.route,
                       std::move(interrupted));
  reader.absent_ = target_state.target.hosted;
  return reader;
}

llm::EngineTotals MetricsReader::read() {
  const llm::Probe::Page page = llm::Probe(route_, interrupted_).get(request_, 3s);
  llm::EngineTotals totals =
      page.status == 200 ? llm::read_engine_metrics(page.body) : llm::EngineTotals{};
  if (totals.engine) engine_ = totals.engine;
  absent_ = !engine_;
  return totals;
}

void MetricsReader::require() {
  if (read().engine) return;
  throw Error("--metrics-url gave no metrics of vLLM, SGLang or llama.cpp.",
              "Check the address. SGLang needs --enable-metrics, and llama.cpp --metrics.");
}

void MetricsReader::begin(const ResultInfo& info) {
  const std::optional<Purpose> purpose = info.conditions.purpose;
  const bool wanted =
      purpose == Purpose::unloaded || purpose == Purpose::loaded || purpose == Purpose::after_idle;
  if (wanted && !absent_) before_ = read();
}

void MetricsReader::end(results::ResultSummary& result) {
  ResultInfo& info = result.info;
  if (!info.conditions.engine) info.conditions.engine = engine_;
  if (const auto before = std::exchange(before_, std::nullopt); before && before->engine) {
    const llm::EngineMeans means = llm::means_between(
        *before, read(), static_cast<double>(result.succeeded + info.conditions.warmup));
    info.probes.metrics_queue_ms = means.queue_ms;
    info.probes.metrics_prefill_ms = means.prefill_ms;
  }
}

}  // namespace tokenpace::loadgen
