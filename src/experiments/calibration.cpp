#include "experiments/calibration.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "analysis/diagnosis.h"
#include "core/units.h"
#include "experiments/discovery.h"
#include "workload/sizing.h"

namespace tokenpace {
namespace {

constexpr Duration first_connect_timeout = 5s;
constexpr Duration time_for_retries = 10s;
constexpr int most_retries = 3;
constexpr std::int64_t default_reasoning_allowance = 2'048;

// Error texts differ too much to be parsed, and refusals are quick and free, so each combination
// is simply tried, the one that gives up least first.
constexpr std::array<openai_chat::Options, 8> fallbacks{{
    {},
    {.modern_cap = true},
    {.ignore_eos = false},
    {.ignore_eos = false, .modern_cap = true},
    {.include_usage = false},
    {.include_usage = false, .modern_cap = true},
    {.include_usage = false, .ignore_eos = false, .modern_cap = true},
    {.include_usage = false, .ignore_eos = false},
}};

// A model that reasons out of sight has nothing to show for one token.
bool accepted(const Record& record) {
  return record.status == Status::ok || record.status == Status::empty;
}

Cause cause_of(const Record& record) {
  return cause_of(Failure{record.status, record.http_status, record.error.value_or("")});
}

net::Route impatient(net::Route route) {
  route.connect_timeout = std::min(route.connect_timeout, first_connect_timeout);
  return route;
}

class Calibrator {
 public:
  Calibrator(Calibration& result, const CalibrationOptions& options)
      : result_(result),
        requests_(result.requests),
        conditions_(result.info.conditions),
        options_(options),
        route_(impatient(requests_.route)),
        probe_(route_, options.interrupted) {}

  void run() {
    if (!find_model()) return;
    set_reasoning(options_.reasoning_allowance.value_or(0));
    size_prompt();
    note_left_out();
    // With room for reasoning, only the model's own end keeps the answer near its length.
    if (conditions_.reasoning_allowance > 0) requests_.options.ignore_eos = false;
  }

 private:
  bool find_model() {
    const Instant start = now();
    discovery_ = discover(probe_, requests_.target, route_);
    if (discovery_.connect_error) {
      result_.failure = Record{.scheduled_at = options_.call.epoch.date(start),
                               .started_at = options_.call.epoch.date(start),
                               .status = Status::connect_error,
                               .error = discovery_.connect_error,
                               .duration_ms = to_ms(now() - start)};
    }
    if (discovery_.quickest_listing) result_.info.listing_ms = to_ms(*discovery_.quickest_listing);
    conditions_.simulated = conditions_.simulated || discovery_.simulated();
    Target& target = requests_.target;
    target.model = choose_model(discovery_, target);
    if (target.model) conditions_.model = printable(redact(*target.model, target.secrets));
    return !result_.failure;
  }

  void set_reasoning(std::int64_t allowance) {
    conditions_.reasoning_allowance = allowance;
    // Ask for more than the cap lets through, unless the cap has room to spare.
    const std::int64_t tokens = conditions_.output_tokens;
    requests_.shape.answer_words =
        allowance > 0 ? ((tokens * 3) + 3) / 4 : std::max<std::int64_t>(tokens * 2, 100);
  }

  Record ask() {
    Probe::Answer answer = probe_.call(requests_.next(1), options_.call);
    const Record& record = answer.record;
    // An opening <think> that the server swallows is counted, but never sent.
    swallowed_ += record.status == Status::empty && record.output_tokens > 0 ? 1 : 0;
    if ((answer.reasoned || swallowed_ > 1) && !options_.reasoning_allowance) {
      set_reasoning(default_reasoning_allowance);
    }
    return std::move(answer.record);
  }

  Record ask_until_accepted() {
    Record record = ask();
    if (negotiated_ || accepted(record) || cause_of(record) != Cause::bad_request) return record;
    for (const openai_chat::Options& fallback : std::span(fallbacks).subspan(1)) {
      requests_.options = fallback;
      record = ask();
      if (accepted(record) || cause_of(record) != Cause::bad_request) return record;
    }
    requests_.options = {};
    return record;
  }

  // A server may also ignore the older name of the cap without a word.
  void check_cap(const Record& record) {
    constexpr std::int64_t slack = 16;
    if (record.output_tokens <= slack || requests_.options.modern_cap) return;
    requests_.options.modern_cap = true;
    const Record again = ask();
    requests_.options.modern_cap = accepted(again) && again.output_tokens <= slack;
  }

  void check_model(const Record& record) {
    if (!conditions_.model) conditions_.model = record.model;
    const auto& asked = requests_.target.model;
    const bool listed = std::ranges::any_of(discovery_.models,
                                            [&](const auto& model) { return model.id == asked; });
    if (!asked || listed || !record.model || same_model(*asked, *record.model)) return;
    note(
        "other_model",
        fmt::format("You asked for the model \"{}\", and the server answered as \"{}\". Unless one "
                    "is an alias of the other, correct --model.",
                    conditions_.model.value_or(""), *record.model));
  }

  // The first prompt is the shortest, so it should not be the slowest by far.
  void check_cold_start(const Record& record) {
    const std::optional<double> first_ms = std::exchange(first_probe_ms_, std::nullopt);
    if (!negotiated_) first_probe_ms_ = record.duration_ms;
    if (!first_ms || *first_ms < 1'000 + (3 * record.duration_ms)) return;
    note("cold_start",
         fmt::format(
             "The first calibration request took {} and the next {}: the model was cold, and the "
             "figures are for a warm one. If users will meet it cold, keep it loaded.",
             format_ms(*first_ms), format_ms(record.duration_ms)));
  }

  void size_prompt() {
    PromptSizer sizer(conditions_.input_tokens);
    const Instant start = now();
    int retries = 0;
    while (const auto words = sizer.next_try()) {
      requests_.shape.filler_words = *words;
      Record record = ask_until_accepted();
      if (record.status == Status::cancelled) break;
      if (!accepted(record)) {
        const bool in_time = now() - start < time_for_retries;
        if (is_lasting(cause_of(record)) || (record.status == Status::timeout && !in_time)) {
          give_up(std::move(record));
          break;
        }
        // Failures that come and go are for the measurement to count.
        if (++retries > most_retries || !in_time) break;
        continue;
      }
      check_cold_start(record);
      if (!std::exchange(negotiated_, true)) {
        check_cap(record);
        check_model(record);
      }
      if (record.input_tokens.value_or(0) == 0) break;
      sizer.learn(*words, record.input_tokens.value_or(0));
    }
    requests_.shape.filler_words = sizer.words();
  }

  void give_up(Record record) {
    if (cause_of(record) == Cause::unknown_model && !discovery_.models.empty()) {
      record.error = fmt::format("{}. {}", without_full_stop(record.error.value_or("")),
                                 list_models(discovery_, requests_.target));
    }
    result_.failure = std::move(record);
  }

  void note_left_out() {
    const openai_chat::Options& options = requests_.options;
    if (!options.ignore_eos) {
      note("left_out",
           "The server refused ignore_eos, so it was left out and the model may stop early. Check "
           "output_tokens in the records if total time matters.");
    }
    if (!options.include_usage) {
      note("left_out",
           "The server refused stream_options, so it was left out and usage may be missing. A "
           "newer version of the server may accept it.");
    }
    if (options.modern_cap) {
      note("left_out",
           "The server refused or ignored max_tokens, so it was left out for "
           "max_completion_tokens. Send the same from your application.");
    }
  }

  void note(std::string code, std::string message) {
    if (!result_.failure) result_.info.notes.push_back({std::move(code), std::move(message)});
  }

  Calibration& result_;
  ChatRequests& requests_;
  Conditions& conditions_;
  const CalibrationOptions& options_;
  net::Route route_;
  Probe probe_;
  Discovery discovery_;
  std::optional<double> first_probe_ms_;
  int swallowed_ = 0;
  bool negotiated_ = false;
};

}  // namespace

Calibration calibrate(ChatRequests requests, ResultInfo info, const CalibrationOptions& options) {
  Calibration result{.requests = std::move(requests), .info = std::move(info)};
  Calibrator(result, options).run();
  return result;
}

}  // namespace tokenpace
