#include "results/export/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include "llm/dialect/dialect.h"
#include "results/summary/verdict.h"

namespace tokenpace::results {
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

struct Histograms {
  Bounds to_first{0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1,
                  0.25,  0.5,   0.75, 1,    2.5,  5,    7.5,  10};
  Histogram duration{"gen_ai_client_operation_duration_seconds",
                     "From a request's start to its end.", fourteen_from(0.01, 2)};
  Histogram usage{"gen_ai_client_token_usage", "Tokens in and out, as the server counted them.",
                  fourteen_from(1, 4)};
  Histogram ttft{"gen_ai_server_time_to_first_token_seconds",
                 "To the first token, as the client saw it.", to_first};
  Histogram tpot{"gen_ai_server_time_per_output_token_seconds",
                 "For each token after the first, as the client saw it.",
                 {0.001, 0.0025, 0.005, 0.0075, 0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4,
                  0.5, 0.75, 1, 2.5}};
  Histogram ttfo{"tokenpace_time_to_first_output_seconds",
                 "To the first output after any reasoning.", fourteen_from(0.01, 2)};
  Histogram stall{"tokenpace_stall_seconds", "For which a player of the speech would have run dry.",
                  fourteen_from(0.001, 2.5)};
  Histogram task{"tokenpace_task_duration_seconds",
                 "What the user waited for a task that succeeded.", fourteen_from(0.1, 2)};
  Histogram queue{"tokenpace_queue_seconds", "Spent waiting in the gateway for a slot.",
                  fourteen_from(0.001, 2.5)};
};

prometheus::Counter& counter(prometheus::Registry& registry, const std::string& name,
                             const std::string& help, const Metrics::Labels& labels) {
  return prometheus::BuildCounter().Name(name).Help(help).Register(registry).Add(labels);
}

class RequestMeter final : public Metrics::Meter {
 public:
  RequestMeter(prometheus::Registry& registry, const Target& target, const Conditions& conditions,
               std::span<const Clause> clauses)
      : registry_(registry), counter_labels_{{"target", target.name}} {
    if (conditions.route) counter_labels_["route"] = *conditions.route;
    for (const Clause& clause : clauses) judged_.push_back({clause});
    labels_ = counter_labels_;
    of_tasks_ =
        conditions.imported && (conditions.api == task_api || conditions.api == pipeline_api);
    if (of_tasks_) return;
    labels_.insert({{"gen_ai_operation_name", operation_of(conditions.api)},
                    {"gen_ai_provider_name", provider_of(target)}});
    if (!target.url.host.empty())
      labels_.insert({{"server_address", target.url.host},
                      {"server_port", std::to_string(target.url.port_or_default())}});
    if (conditions.model) labels_["gen_ai_request_model"] = *conditions.model;
    if (conditions.region) labels_["region"] = *conditions.region;
    own_limits_ = refusals_are_own(conditions);
  }

  void start_at_zero() {
    for (std::size_t status = 0; status < by_status_.size(); ++status) requests(status);
    for (Judged& judged : judged_) {
      for (const bool missed : {false, true}) outcomes(judged, missed);
    }
  }

  void observe(const Record& record) override {
    static const Histograms all;
    if (of_tasks_) {
      tasks(record).Increment();
      judge(sample_of(record));
      time(duration_, all.task, record.task_ms);
      return;
    }
    requests(static_cast<std::size_t>(record.status)).Increment();
    if (record.status == Status::cancelled) return;
    if (!judged_.empty() && !(own_limits_ && record.quota == QuotaHit::rate))
      judge(sample_of(record));
    time(queue_, all.queue, record.gateway_queue_ms);
    if (record.status != Status::ok) {
      if (record.duration_ms)
        series(all.duration, with(labels_, "error_type", std::string(name_of(record.status))))
            .Observe(*record.duration_ms / 1e3);
      return;
    }
    time(duration_, all.duration, record.duration_ms);
    time(ttft_, all.ttft, record.ttft_ms);
    time(ttfo_, all.ttfo, record.ttfo_ms);
    time(tpot_, all.tpot, record.tpot_ms);
    time(stall_, all.stall, record.stall_ms);
    for (const auto& [kept, type, tokens] : {std::tuple{&input_, "input", record.input_tokens},
                                             {&output_, "output", record.output_tokens}}) {
      if (!tokens || record.tokens_estimated) continue;
      if (*kept == nullptr) *kept = &series(all.usage, with(labels_, "gen_ai_token_type", type));
      (*kept)->Observe(static_cast<double>(*tokens));
    }
  }

 private:
  struct Judged {
    Clause clause;
    prometheus::Counter *met{}, *missed{};
  };

  static Metrics::Labels with(Metrics::Labels labels, const char* name, std::string value) {
    labels[name] = std::move(value);
    return labels;
  }

  prometheus::Counter& requests(std::size_t status) {
    prometheus::Counter*& kept = by_status_.at(status);
    if (kept == nullptr) {
      kept = &counter(registry_, "tokenpace_requests_total", "Requests that have ended, by how.",
                      with(counter_labels_, "status", std::string(names_of(Status{}).at(status))));
    }
    return *kept;
  }

  prometheus::Counter& tasks(const Record& record) {
    const char* status = has_not_finished(record) ? "unfinished" : "ok";
    if (record.status != Status::ok) status = "failed";
    prometheus::Counter*& kept = tasks_[status];
    if (kept == nullptr) {
      kept = &counter(registry_, "tokenpace_tasks_total", "Tasks from traces, by how they ended.",
                      with(counter_labels_, "status", status));
    }
    return *kept;
  }

  prometheus::Counter& outcomes(Judged& judged, bool missed) {
    prometheus::Counter*& kept = missed ? judged.missed : judged.met;
    if (kept != nullptr) return *kept;
    const Metrics::Labels labels = with(counter_labels_, "clause", clause_text(judged.clause));
    prometheus::BuildGauge()
        .Name("tokenpace_clause_allowed_miss_ratio")
        .Help("The share of requests that may miss a clause.")
        .Register(registry_)
        .Add(labels)
        .Set(judged.clause.allowed_miss_rate());
    kept = &counter(registry_, "tokenpace_clause_requests_total",
                    "Requests judged against a clause of the budget.",
                    with(labels, "outcome", missed ? "missed" : "met"));
    return *kept;
  }

  prometheus::Histogram& series(const Histogram& histogram, const Metrics::Labels& labels) {
    return prometheus::BuildHistogram()
        .Name(histogram.name)
        .Help(histogram.help)
        .Register(registry_)
        .Add(labels, histogram.bounds);
  }

  void time(prometheus::Histogram*& kept, const Histogram& histogram, std::optional<double> ms) {
    if (!ms) return;
    if (kept == nullptr) kept = &series(histogram, labels_);
    kept->Observe(*ms / 1e3);
  }

  void judge(const Sample& sample) {
    for (Judged& judged : judged_) {
      const Outcome outcome = outcome_of(sample, judged.clause);
      if (outcome != Outcome::left_out && outcome != Outcome::untimed)
        outcomes(judged, misses(sample, judged.clause)).Increment();
    }
  }

  prometheus::Registry& registry_;
  Metrics::Labels counter_labels_, labels_;
  bool own_limits_ = false, of_tasks_ = false;
  std::map<std::string_view, prometheus::Counter*> tasks_;
  std::array<prometheus::Counter*, names_of(Status{}).size()> by_status_{};
  std::vector<Judged> judged_;
  prometheus::Histogram *duration_{}, *ttft_{}, *ttfo_{}, *tpot_{}, *input_{}, *output_{},
      *stall_{}, *queue_{};
};

}  // namespace

std::string operation_of(std::string_view api) {
  return std::string(llm::dialect_of(enum_named<Api>(api).value_or(Api::openai_chat)).operation);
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

struct Metrics::State {
  prometheus::Registry registry;  // gives the family that it has, when one is built again
};

Metrics::Metrics() : state_(std::make_unique<State>()) {}

Metrics::~Metrics() = default;

void Metrics::set(const std::string& name, const std::string& help, const Labels& labels,
                  double value) {
  prometheus::BuildGauge().Name(name).Help(help).Register(state_->registry).Add(labels).Set(value);
}

void Metrics::add(const std::string& name, const std::string& help, const Labels& labels,
                  double amount) {
  counter(state_->registry, name, help, labels).Increment(amount);
}

void Metrics::raise_to(const std::string& name, const std::string& help, const Labels& labels,
                       double total) {
  prometheus::Counter& found = counter(state_->registry, name, help, labels);
  found.Increment(total - found.Value());
}

std::unique_ptr<Metrics::Meter> Metrics::meter(const Target& target, const Conditions& conditions,
                                               std::span<const Clause> clauses) {
  return std::make_unique<RequestMeter>(state_->registry, target, conditions, clauses);
}

void Metrics::introduce(const Target& target, std::span<const Clause> clauses) {
  RequestMeter(state_->registry, target, {}, clauses).start_at_zero();
}

void Metrics::observe(const Record& record, const Target& target, std::span<const Clause> clauses) {
  // The model that was asked for: one that a server names could differ with every reply.
  const Conditions conditions{.model = target.model ? record.model : std::nullopt,
                              .region = record.region,
                              .api = std::string(name_of(target.api))};
  meter(target, conditions, clauses)->observe(record);
}

std::string Metrics::render() const {
  return prometheus::TextSerializer().Serialize(state_->registry.Collect());
}

}  // namespace tokenpace::results
