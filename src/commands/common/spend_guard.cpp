#include "commands/common/spend_guard.h"

#include <fmt/format.h>

#include <utility>

#include "base/units.h"
#include "commands/common/console.h"
#include "loadgen/runner/requests.h"
#include "results/render/spend.h"

namespace tokenpace::inline commands {

namespace {

void check_shared_quota(const loadgen::BenchmarkSpec& spec, std::int64_t tokens) {
  loadgen::Share least = spec.share();
  least.rank = least.ranks - 1;
  const auto covers = [&](std::optional<std::int64_t> limit, std::int64_t amount) {
    return !limit || *limit * least.part_of(least.slots) >= amount * least.slots;
  };
  const RateLimits& limits = spec.target_state->target.limits;
  if (least.ranks == 1 || (covers(limits.rpm, 1) && covers(limits.tpm, tokens))) return;
  throw Error(
      fmt::format("divided among {} ranks, the quota does not cover a request a minute for each.",
                  least.ranks),
      "Use fewer ranks, or raise --rpm or --tpm.");
}

}  // namespace

SpendGuard::SpendGuard(const BenchOptions& options, std::span<const loadgen::BenchmarkSpec> specs)
    : options_(options), specs_(specs) {
  if (options.max_cost) check_limit();
  for (const loadgen::BenchmarkSpec& spec : specs_) {
    const std::optional<std::int64_t> tpm = spec.target_state->target.limits.tpm;
    const Conditions& conditions = spec.conditions;
    const std::int64_t each =
        conditions.input_tokens.value_or(0) + conditions.output_tokens.value_or(0);
    check_shared_quota(spec, each);
    if (!tpm || each <= *tpm) continue;
    throw Error(fmt::format("a quota of {} a minute does not cover one request of {}.",
                            count_of(*tpm, "token"), format_count(each)),
                "Raise --tpm, or lower --input-tokens and --output-tokens.");
  }
}

std::string_view example_price(Api api) {
  switch (operation_of(api)) {
    case Operation::transcription:
      return "per_audio_minute=0.006 (USD)";
    case Operation::speech:
      return "per_million_characters=15 (USD)";
    case Operation::rerank:
    case Operation::service:
      return "per_request=0.002 (USD)";
    case Operation::realtime:
      return "input=4,output=16,audio_input=32,audio_output=64 (USD per million tokens)";
    default:
      return "input=0.15,output=0.60 (USD per million tokens)";
  }
}

void SpendGuard::check_limit() const {
  for (const loadgen::BenchmarkSpec& spec : specs_) {
    const Target& target = spec.target_state->target;
    if (!target.price) {
      throw Error(
          fmt::format("--max-cost cannot be kept: the price of {} is unknown.", target.name),
          options_.target.prices
              ? "The price list has no entry for that model at that provider. Give --price, or a "
                "price in tokenpace.toml."
              : fmt::format("Give --price {}, a price in tokenpace.toml, or a list with --prices.",
                            example_price(target.api)));
    }
    const std::optional<loadgen::Task> task = loadgen::RequestMaker(spec, 0).next_task();
    if (!task || covers(*target.price, task->request.most)) continue;
    throw Error(fmt::format("--max-cost cannot be kept: the price of {} does not fit its calls.",
                            target.name),
                "Price audio with per_audio_minute, or with audio_input and audio_output beside "
                "input and output; speech also with per_million_characters; and anything with "
                "per_request.");
  }
  const loadgen::BenchmarkSpec& first = specs_.front();
  const std::optional<loadgen::Task> task = loadgen::RequestMaker(first, 0).next_task();
  const double cost =
      task ? plain_cost(*first.target_state->target.price, task->request.likely) : 0;
  if (cost <= options_.max_cost || options_.dry_run) return;
  throw Error(fmt::format("--max-cost {} does not cover one request, which may cost {}.",
                          format_usd(options_.max_cost.value_or(0)), format_usd(cost)),
              "Raise it, or lower --input-tokens and --output-tokens.");
}

void SpendGuard::print_dry_run() const {
  const std::vector<results::Estimate> estimates =
      loadgen::estimate_spend(specs_, options_.capacity);
  print_result(options_.json ? results::render_estimates_json(estimates)
                             : results::render_estimates(estimates, result_style()));
  const bool may_reason = !loadgen::is_plain_call(specs_.front().conditions.operation());
  print_note(fmt::format(
      "Nothing was sent.{}\n",
      may_reason ? " A model that proves to reason gets up to 2,048 more tokens a request." : ""));
}

void SpendGuard::check() {
  std::vector<results::Estimate> estimates = loadgen::estimate_spend(specs_, options_.capacity);
  std::erase_if(estimates, [](const results::Estimate& estimate) {
    return !estimate.hosted && !estimate.cost_usd;
  });
  double tokens = 0;
  for (const results::Estimate& estimate : estimates)
    tokens += estimate.input_tokens + estimate.output_tokens;
  constexpr double worth_saying_again = 1.2;
  if (estimates.empty() || tokens <= worth_saying_again * shown_tokens_) return;

  if (std::exchange(shown_tokens_, tokens) > 0) {
    print_note(
        "Calibration found that requests take more: the model reasons, or the server adds to the "
        "prompt.\n");
  }
  print_note(results::render_estimates(estimates, note_style()));
  if (options_.max_cost)
    print_note(
        fmt::format("          It stops before passing {}.\n", format_usd(*options_.max_cost)));
  if (!options_.max_cost && !options_.yes && loadgen::needs_consent(estimates)) {
    const std::optional<bool> agreed =
        ask_yes_or_no("That may pass $1 or a million tokens. Go on?");
    if (agreed != true) {
      throw Error(agreed ? "the run was not started."
                         : "this hosted run may pass $1 or a million tokens, and there is no "
                           "terminal to ask on.",
                  "Agree with --yes, set a limit with --max-cost, or send less with --requests.");
    }
  }
  print_note("\n");
}

}  // namespace tokenpace::inline commands
