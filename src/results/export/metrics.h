#pragma once
// Prometheus metrics of requests and budgets, for `watch` and the gateway.
#include <map>
#include <memory>
#include <span>
#include <string>

#include "model/budget.h"
#include "model/record.h"
#include "model/run.h"
#include "model/target.h"

namespace tokenpace::results {

// OpenTelemetry's GenAI names for a record's API, and for whoever serves a target.
std::string operation_of(std::string_view api);
std::string provider_of(const Target& target);

// Prometheus metrics, under OpenTelemetry's GenAI names where it has one. render() may be called
// from any thread, and the rest from one.
class Metrics {
 public:
  using Labels = std::map<std::string, std::string>;

  Metrics();
  ~Metrics();

  // Starts its counters at zero, so that the first failure shows as an increase.
  void introduce(const Target& target, std::span<const Clause> clauses);
  void observe(const Record& record, const Target& target, std::span<const Clause> clauses);

  // For many records of one kind: it looks each series up once, and makes it when it is first used,
  // since a gateway has many kinds. It must not outlive the metrics.
  class Meter {
   public:
    virtual ~Meter() = default;
    virtual void observe(const Record& record) = 0;
  };
  std::unique_ptr<Meter> meter(const Target& target, const Conditions& conditions,
                               std::span<const Clause> clauses);

  void raise_to(const std::string& name, const std::string& help, const Labels& labels,
                double total);
  void set(const std::string& name, const std::string& help, const Labels& labels, double value);
  void add(const std::string& name, const std::string& help, const Labels& labels, double amount);

  [[nodiscard]] std::string render() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tokenpace::results
