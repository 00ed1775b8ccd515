#include "loadgen/runner/calibration.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/units.h"
#include "llm/dialect/model_quirks.h"
#include "loadgen/runner/call_calibration.h"
#include "loadgen/runner/discovery.h"
#include "loadgen/runner/realtime_calibration.h"
#include "loadgen/runner/requests.h"
#include "model/warning_code.h"
#include "results/summary/diagnosis.h"

namespace tokenpace::loadgen {
namespace {

constexpr Duration time_for_retries = 10s;
constexpr int most_retries = 3;
constexpr int most_sizes = 4;
constexpr std::int64_t one_token_slack = 16;

// A model with hidden reasoning sends nothing for a one-token request.
bool accepted(const Record& record) {
  return record.status == Status::ok || record.status == Status::empty;
}

// xAI's cap is on the answer alone, with the reasoning besides.
bool kept_to_the_cap(const Record& record) {
  return record.output_tokens.value_or(0) - record.reasoning_tokens.value_or(0) <= one_token_slack;
}

results::Cause cause_of(const Record& record) {
  return cause_of(results::Failure{.status = record.status,
                                   .http_status = record.http_status,
                                   .message = record.error.value_or(""),
                                   .quota = record.quota});
}

class Calibrator {
 public:
  Calibrator(const BenchmarkSpec& spec, Prober& prober, bool cost_limited)
      : spec_(spec),
        target_state_(*spec.target_state),
        target_(target_state_.target),
        first_guess_(target_.quirks),
        prober_(prober),
        cost_limited_(cost_limited) {}

  std::optional<Record> run() && {
    const bool new_to_us = !target_state_.met;
    if (new_to_us && target_.api != Api::http) find_model();
    if (!failure_ && is_plain_call(operation_of(target_.api))) {
      if (auto failure = calibrate_call(spec_, prober_)) give_up(std::move(*failure));
      return std::move(failure_);
    }
    if (!failure_ && operation_of(target_.api) == Operation::realtime) {
      if (auto failure = calibrate_realtime(spec_, prober_, cost_limited_))
        give_up(std::move(*failure));
      return std::move(failure_);
    }
    if (!failure_) size_prompt();
    if (!failure_) check_tools();
    if (!failure_) count_images();
    if (new_to_us && target_state_.met) note_left_out();
    return std::move(failure_);
  }

 private:
  void find_model() {
    const Instant start = now();
    discovery_ = discover(prober_.probe(), target_, prober_.route());
    if (discovery_.connect_error) {
      failure_ = Record{.scheduled_at = prober_.epoch().date(start),
                        .started_at = prober_.epoch().date(start),
                        .status = Status::connect_error,
                        .error = discovery_.connect_error,
                        .duration_ms = to_ms(now() - start),
                        .streamed_tokens = 0,
                        .deliveries = 0};
      return;
    }
    if (discovery_.quickest_listing) target_state_.listing_ms = to_ms(*discovery_.quickest_listing);
    target_state_.simulated = target_state_.simulated || discovery_.simulated();
    const std::string_view engine = llm::dialect_of(target_.api).engine;
    target_state_.engine = engine.empty() ? discovery_.engine() : std::string(engine);
    target_.model = choose_model(discovery_, target_);
  }

  Record ask(std::int64_t words) { return ask(RequestMaker(spec_, 0).sizing_probe(words)); }

  Record ask(Request request) {
    llm::Call::Outcome answer = prober_.ask(std::move(request));
    Record& record = answer.record;
    // An opening <think> that the server swallows is counted, but never sent.
    swallowed_ += record.status == Status::empty && record.output_tokens > 0 ? 1 : 0;
    if (ran_out_while_reasoning(record)) {
      record.status = Status::empty;
      answer.reasoned = true;
    }
    target_state_.reasons = target_state_.reasons || answer.reasoned || swallowed_ > 1;
    return std::move(record);
  }

  // Error texts differ too much to be parsed, and refusals are quick and free, so each combination
  // is simply tried, the one that gives up least first.
  Record ask_until_accepted(std::int64_t words) {
    const auto refused = [](const Record& record) {
      return record.status == Status::http_error && cause_of(record) == results::Cause::bad_request;
    };
    Record first = ask(words);
    while (refused(first) && take_other_effort(first)) first = ask(words);
    if (!refused(first)) return first;
    const Quirks before = target_.quirks;
    const std::vector<bool Quirks::*> doubts = doubtful_quirks();
    for (unsigned changed = 1; changed < 1U << doubts.size(); ++changed) {
      target_.quirks = before;
      for (std::size_t i = 0; i < doubts.size(); ++i) {
        if (((changed >> i) & 1U) != 0) target_.quirks.*doubts[i] = !(before.*doubts[i]);
      }
      if (Record record = ask(words); !refused(record)) return record;
    }
    target_.quirks = before;
    return first;
  }

  // A model that refuses a level of effort says so, and often lists those that it has.
  bool take_other_effort(const Record& refusal) {
    if (target_state_.met || !target_.reasoning) return false;
    const std::string asked = *target_.reasoning;
    const auto quirks = llm::corrected_quirks(target_.quirks, target_.api, {.effort = asked},
                                              refusal.error.value_or(""));
    const std::string nearest(quirks ? llm::nearest_effort(*quirks, asked) : "");
    if (!quirks || nearest.empty() || nearest == asked) return false;
    target_.quirks.refused_efforts = quirks->refused_efforts;
    target_.reasoning = nearest;
    target_state_.reasons = true;
    note("left_out", fmt::format("The model refused the reasoning effort {}, so it was sent {}. "
                                 "Send the same from your application.",
                                 asked, nearest));
    return true;
  }

  [[nodiscard]] std::vector<bool Quirks::*> doubtful_quirks() const {
    const Conditions& conditions = spec_.conditions;
    const auto all = llm::dialect_of(target_.api).quirks;
    std::vector<bool Quirks::*> doubts(all.begin(), all.end());
    std::erase_if(doubts, [&](bool Quirks::* quirk) {
      const bool sent = target_.quirks.*quirk;
      if (quirk == &Quirks::cache_key) return !sent || conditions.cache_mode != "warm";
      if (quirk == &Quirks::older_thinking) return target_state_.met || !target_.reasoning;
      if (quirk == &Quirks::include_usage && !conditions.stream) return true;
      return target_state_.met ||
             (!sent && quirk != &Quirks::modern_cap && quirk != &Quirks::cap_of_16);
    });
    return doubts;
  }

  // A server may also silently ignore one name of the cap.
  void check_cap(const Record& record, std::int64_t words) {
    if (kept_to_the_cap(record)) return;
    if (std::ranges::count(llm::dialect_of(target_.api).quirks, &Quirks::modern_cap) > 0) {
      target_.quirks.modern_cap = !target_.quirks.modern_cap;
      const Record again = ask(words);
      if (accepted(again) && kept_to_the_cap(again)) return;
      target_.quirks.modern_cap = !target_.quirks.modern_cap;
    }
    if (!cost_limited_) return;
    throw Error(fmt::format("{} ignores the cap on output, so nothing bounds what a request costs.",
                            target_.name),
                "Leave out --max-cost, and limit the run with --requests.");
  }

  void check_model(const Record& record) {
    target_state_.answers_as = record.model;
    const auto& asked = target_.model;
    const bool listed = std::ranges::any_of(discovery_.models,
                                            [&](const auto& model) { return model.id == asked; });
    if (!asked || listed || !record.model || same_model(*asked, *record.model)) return;
    note(
        "other_model",
        fmt::format("You asked for the model \"{}\", and the server answered as \"{}\". Unless one "
                    "is an alias of the other, correct --model.",
                    printable(redact(*asked, target_.secrets)), *record.model));
  }

  // Only once a request without tools has been accepted, so that a refusal is of the tools.
  void check_tools() {
    if (!spec_.conditions.tool_messages || !target_state_.met || target_state_.takes_tools) return;
    if (!llm::dialect_of(target_.api).has_tools) return;
    const std::optional<std::string> refusal = refusal_of_tools();
    target_state_.takes_tools = !refusal;
    if (!refusal) {
      // The tools are part of each prompt from here on.
      target_state_.sizers.clear();
      return;
    }
    note("left_out",
         fmt::format("The server refused tools, so they were left out and each tool result was "
                     "sent as a user message. It said: {}. Turn on its tool calling, or choose "
                     "this with --no-tools.",
                     without_full_stop(*refusal)));
  }

  // llama.cpp refuses with a 500, which only its persistence tells from a passing fault.
  std::optional<std::string> refusal_of_tools() {
    for (int retries = 0;; ++retries) {
      const Record record = ask(RequestMaker(spec_, 0).tool_probe());
      if (record.status != Status::http_error) return std::nullopt;
      if (results::is_lasting(cause_of(record)) ||
          (retries == most_retries && record.http_status == 500))
        return record.error.value_or("");
      if (retries == most_retries) return std::nullopt;
    }
  }

  // Only once a request without images has been accepted, so that a refusal is of the images.
  void count_images() {
    if (!spec_.conditions.images || !target_state_.met || target_state_.image_tokens) return;
    Record record;
    for (int retries = 0; retries <= most_retries; ++retries) {
      record = ask(RequestMaker(spec_, 0).image_probe());
      if (record.status != Status::http_error || results::is_lasting(cause_of(record))) break;
    }
    if (record.status == Status::http_error && record.http_status <= 500) {
      throw Error(fmt::format("{} refused a prompt with images: {}.", target_.name,
                              without_full_stop(record.error.value_or(""))),
                  "Name a model that sees, lower --images or --image-size, or leave them out.");
    }
    if (!accepted(record) || record.input_tokens.value_or(0) == 0) return;
    constexpr std::int64_t fewest_for_images = 4;
    const std::int64_t without = ask(0).input_tokens.value_or(0);
    const std::int64_t added = record.input_tokens.value_or(0) - without;
    const bool large =
        image_tokens(spec_.conditions, target_state_).likely > 10 * fewest_for_images;
    if (added < fewest_for_images && large) {
      throw Error(
          fmt::format("{} counted no tokens for the images, so it ignores them.", target_.name),
          "Name a model that sees, or leave out --images.");
    }
    target_state_.image_tokens = std::max<std::int64_t>(added, 0);
  }

  // The first prompt is the shortest, so it should not be the slowest by far.
  void check_cold_start(const Record& record) {
    const std::optional<double> first_ms = std::exchange(first_probe_ms_, std::nullopt);
    if (!target_state_.met) first_probe_ms_ = record.duration_ms;
    const double next_ms = record.duration_ms.value_or(0);
    if (!first_ms || *first_ms < 1'000 + (3 * next_ms)) return;
    target_state_.cold_start_ms = *first_ms - next_ms;
    note(
        code_text(WarningCode::cold_start),
        fmt::format(
            "The first calibration request took {} and the next {}: the model was cold, and "
            "the figures are for a warm one. If users will meet it cold, measure that with --idle.",
            format_ms(*first_ms), format_ms(next_ms)));
  }

  // The user's own prompts need no sizing, but the server must still accept a first request.
  [[nodiscard]] std::optional<std::int64_t> next_size() const {
    constexpr std::int64_t short_prompt = 64;
    return RequestMaker::sizer_for(spec_).next_try(
        RequestMaker::tokens_to_size(spec_).value_or(short_prompt));
  }

  void size_prompt() {
    const Instant start = now();
    int retries = 0;
    for (int sizes = 0; sizes < most_sizes;) {
      check_tools();
      const std::optional<std::int64_t> words = next_size();
      if (!words) return;
      PromptSizer& sizer = RequestMaker::sizer_for(spec_);
      Record record = ask_until_accepted(*words);
      if (record.status == Status::cancelled) return;
      if (!accepted(record)) {
        const bool in_time = now() - start < time_for_retries;
        if (results::is_lasting(cause_of(record)) ||
            (record.status == Status::timeout && !in_time)) {
          give_up(std::move(record));
          return;
        }
        // Failures that come and go are for the measurement to count.
        if (++retries > most_retries || !in_time) return;
        continue;
      }
      check_cold_start(record);
      if (!std::exchange(target_state_.met, true)) {
        check_cap(record, *words);
        check_model(record);
      }
      if (record.input_tokens.value_or(0) == 0) return;
      sizer.learn(*words, record.input_tokens.value_or(0));
      // Finding that the model reasons can change the prompt's ending, and so starts afresh.
      sizes = &sizer == &RequestMaker::sizer_for(spec_) ? sizes + 1 : 0;
    }
  }

  void give_up(Record record) {
    if (cause_of(record) == results::Cause::unknown_model && !discovery_.models.empty()) {
      record.error = fmt::format("{}. {}", without_full_stop(record.error.value_or("")),
                                 list_models(discovery_, target_));
    }
    record.cost_usd.reset();
    failure_ = std::move(record);
  }

  void note_left_out() {
    const auto changed = [&](bool Quirks::* quirk) {
      return target_.quirks.*quirk != first_guess_.*quirk;
    };
    if (changed(&Quirks::ignore_eos)) {
      note("left_out",
           "The server refused ignore_eos, so it was left out and the model may stop early. Check "
           "output_tokens in the records if total time matters.");
    }
    if (changed(&Quirks::include_usage)) {
      note("left_out",
           "The server refused stream_options, so it was left out and usage may be missing. A "
           "newer version of the server may accept it.");
    }
    if (changed(&Quirks::cache_key)) {
      note("left_out",
           "The server refused prompt_cache_key, so it was left out. If it has several replicas, "
           "send requests with one prefix to one of them.");
    }
    if (changed(&Quirks::modern_cap)) {
      const std::array names{"max_tokens", "max_completion_tokens"};
      const std::size_t now = target_.quirks.modern_cap ? 1 : 0;
      note("left_out",
           fmt::format("The server refused or ignored {}, so it was left out for {}. Send "
                       "the same from your application.",
                       names.at(1 - now), names.at(now)));
    }
    if (target_.quirks.older_thinking && target_.reasoning.value_or("none") != "none" &&
        (changed(&Quirks::older_thinking) || target_.api == Api::anthropic ||
         target_.api == Api::gemini)) {
      note("left_out",
           "The model refuses a reasoning effort, so thinking was only switched on, with the "
           "reasoning allowance as any budget. Set that with --reasoning-allowance.");
    }
  }

  void note(std::string code, std::string message) {
    target_state_.notes.push_back({std::move(code), std::move(message)});
  }

  const BenchmarkSpec& spec_;
  TargetState& target_state_;
  Target& target_;
  Quirks first_guess_;
  Prober& prober_;
  bool cost_limited_;
  Discovery discovery_;
  std::optional<Record> failure_;
  std::optional<double> first_probe_ms_;
  int swallowed_ = 0;
};

}  // namespace

bool ran_out_while_reasoning(const Record& record) {
  return record.http_status == 400 &&
         contains(record.error.value_or(""), "output limit was reached");
}

std::optional<Record> calibrate(const BenchmarkSpec& spec, Prober& prober, bool cost_limited) {
  return Calibrator(spec, prober, cost_limited).run();
}

}  // namespace tokenpace::loadgen
