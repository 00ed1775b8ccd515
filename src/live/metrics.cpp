#include "live/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include "analysis/verdict.h"

namespace tokenpace::live {
namespace {

using Bounds = prometheus::Histogram::BucketBoundaries;

struct Histogram {
  const char* name;
  const char* help;
  Bounds bounds;
};

Bounds fourteen_from(double first, double factor) {
  Bounds bounds{first};
  while (bounds.size() < 14) bounds.push_back(bounds.back() * factor);
  return bounds;
}

std::string operation_of(Api api) {
  if (api == Api::openai_completions) return "text_completion";
  return api == Api::gemini ? "generate_content" : "chat";
}

// A server of one's own goes by the API that it speaks.
std::string provider_of(const Target& target) {
  const std::map<std::string, std::string> conventional{{"azure", "azure.ai.openai"},
                                                        {"bedrock", "aws.bedrock"},
                                                        {"gemini", "gcp.gemini"},
                                                        {"mistral", "mistral_ai"}};
  const std::string api(name_of(target.api));
  const std::string name = target.provider.value_or(api.substr(0, api.find('-')));
  return conventional.contains(name) ? conventional.at(name) : name;
}

void count_request(Metrics& metrics, const Target& target, std::string_view status, double amount) {
  metrics.add("tokenpace_requests_total", "Requests that have ended, by how.",
              {{"target", target.name}, {"status", std::string(status)}}, amount);
}

void count_outcome(Metrics& metrics, const Target& target, const Clause& clause, bool missed,
                   double amount) {
  metrics.add("tokenpace_clause_requests_total", "Requests judged against a clause of the budget.",
              {{"target", target.name},
               {"clause", clause_text(clause)},
               {"outcome", missed ? "missed" : "met"}},
              amount);
}

}  // namespace

struct Metrics::State {
  prometheus::Registry registry;  // gives the family that it has, when one is built again

  void observe(const Histogram& histogram, const Labels& labels, double value) {
    prometheus::BuildHistogram()
        .Name(histogram.name)
        .Help(histogram.help)
        .Register(registry)
        .Add(labels, histogram.bounds)
        .Observe(value);
  }
};

Metrics::Metrics() : state_(std::make_unique<State>()) {}
Metrics::~Metrics() = default;

void Metrics::set(const std::string& name, const std::string& help, const Labels& labels,
                  double value) {
  prometheus::BuildGauge().Name(name).Help(help).Register(state_->registry).Add(labels).Set(value);
}

void Metrics::add(const std::string& name, const std::string& help, const Labels& labels,
                  double amount) {
  prometheus::BuildCounter()
      .Name(name)
      .Help(help)
      .Register(state_->registry)
      .Add(labels)
      .Increment(amount);
}

void Metrics::introduce(const Target& target, std::span<const Clause> clauses) {
  for (const std::string_view status : names_of(Status{})) count_request(*this, target, status, 0);
  for (const Clause& clause : clauses) {
    for (const bool missed : {false, true}) count_outcome(*this, target, clause, missed, 0);
    set("tokenpace_clause_allowed_miss_ratio", "The share of requests that may miss a clause.",
        {{"target", target.name}, {"clause", clause_text(clause)}}, clause.allowed_miss_rate());
  }
}

void Metrics::observe(const Record& record, const Target& target, std::span<const Clause> clauses) {
  static const Bounds to_first{0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1,
                               0.25,  0.5,   0.75, 1,    2.5,  5,    7.5,  10};
  static const Histogram duration{"gen_ai_client_operation_duration_seconds",
                                  "From a request's start to its end.", fourteen_from(0.01, 2)};
  static const Histogram usage{"gen_ai_client_token_usage",
                               "Tokens in and out, as the server counted them.",
                               fourteen_from(1, 4)};
  static const Histogram ttft{"gen_ai_server_time_to_first_token_seconds",
                              "To the first token, as the client saw it.", to_first};
  static const Histogram tpot{"gen_ai_server_time_per_output_token_seconds",
                              "For each token after the first, as the client saw it.",
                              {0.001, 0.0025, 0.005, 0.0075, 0.01, 0.025, 0.05, 0.075, 0.1, 0.15,
                               0.2, 0.3, 0.4, 0.5, 0.75, 1, 2.5}};
  static const Histogram ttfo{"tokenpace_time_to_first_output_seconds",
                              "To the first output after any reasoning.", fourteen_from(0.01, 2)};

  count_request(*this, target, name_of(record.status), 1);
  if (record.status == Status::cancelled) return;
  const Sample sample = sample_of(record);
  for (const Clause& clause : clauses) {
    if (record.quota != QuotaHit::rate && outcome_of(sample, clause) != Outcome::left_out)
      count_outcome(*this, target, clause, misses(sample, clause), 1);
  }

  // The model that was asked for: one that a server names could differ with every reply.
  Labels labels{{"target", target.name},
                {"gen_ai_operation_name", operation_of(target.api)},
                {"gen_ai_provider_name", provider_of(target)},
                {"server_address", target.url.host},
                {"server_port", std::to_string(target.url.port_or_default())}};
  if (target.model && record.model) labels["gen_ai_request_model"] = *record.model;
  if (record.region) labels["region"] = *record.region;
  if (record.status != Status::ok) labels["error_type"] = name_of(record.status);
  const auto time = [&](const Histogram& histogram, std::optional<double> ms) {
    if (ms) state_->observe(histogram, labels, *ms / 1e3);
  };
  time(duration, record.duration_ms);
  if (record.status != Status::ok) return;
  time(ttft, record.ttft_ms);
  time(ttfo, record.ttfo_ms);
  time(tpot, record.tpot_ms);
  for (const auto& [type, tokens] :
       {std::pair{"input", record.input_tokens}, {"output", record.output_tokens}}) {
    labels["gen_ai_token_type"] = type;
    if (tokens && !record.tokens_estimated)
      state_->observe(usage, labels, static_cast<double>(*tokens));
  }
}

std::string Metrics::render() const {
  return prometheus::TextSerializer().Serialize(state_->registry.Collect());
}

}  // namespace tokenpace::live
