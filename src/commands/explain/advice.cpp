#include "commands/explain/advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/units.h"
#include "commands/explain/adviser.h"
#include "commands/explain/input_size.h"
#include "commands/explain/route_lines.h"
#include "model/api.h"
#include "stats/percentile.h"

namespace tokenpace::explain {
namespace {

std::string tokens(double count) { return format_count(std::llround(count)); }

constexpr const char* lower_the_effort =
    "Lower the effort (--reasoning low or none), and check the answers with tokenpace pick --eval.";

constexpr std::array<EngineSettings, 4> engines{{
    {"vllm", "--enable-prefix-caching", "--max-num-seqs and --gpu-memory-utilization",
     "--max-num-batched-tokens, --quantization and --tensor-parallel-size"},
    {"sglang", "no --disable-radix-cache", "--max-running-requests and --mem-fraction-static",
     "--chunked-prefill-size, --quantization and --tp-size"},
    {"llamacpp", "cache_prompt, which is on by default", "--parallel, with --ctx-size to match",
     "--n-gpu-layers, --threads-batch, --ubatch-size and --flash-attn"},
    {"ollama", "a model that stays loaded", "OLLAMA_NUM_PARALLEL",
     "num_gpu, num_batch and OLLAMA_FLASH_ATTENTION"},
}};

}  // namespace

std::vector<Advice> Adviser::all() && {
  on_network();
  on_queue();
  if (generates() && !on_prefix_break()) on_caching();
  generates() ? on_prompt() : on_input();
  on_silence();
  on_cold_start();
  on_model();
  if (operation() != Operation::realtime) on_stalls();
  if (generates()) on_whole_replies();
  if (generates() && !found_.of_a_stage) on_output();
  on_engine();
  for (Advice& advice : advice_) advice.route = route_lines_for(advice, found_);
  return ranked(std::move(advice_));
}

void Adviser::offer(Advice advice) {
  if (worth_offering(advice, found_)) advice_.push_back(std::move(advice));
}

bool Adviser::real_prompts() const {
  return conditions_.route || found_.of_a_stage ||
         ((conditions_.prompts || conditions_.trace) && conditions_.cache_mode != "cold");
}

std::string Adviser::part_of_wait(Part part) const {
  const std::string time = format_ms(mean_.ms(part));
  return found_.of_a_stage ? fmt::format("{} in each call ({:.0f}% of it)", time, 100 * share(part))
                           : fmt::format("{} ({:.0f}% of the wait)", time, 100 * share(part));
}

const EngineSettings* Adviser::engine() const {
  const auto* known =
      std::ranges::find(engines, conditions_.engine.value_or(""), &EngineSettings::engine);
  return known == engines.end() ? nullptr : known;
}

double Adviser::saved_at_length(double kept) const {
  const double whole = found_.curve ? found_.curve->growth_ms(found_.input_size) : 0;
  if (whole == 0) return found_.curve ? 0 : mean_.ms(Part::prefill) * (1 - kept);
  return std::min(mean_.ms(Part::prefill), whole) *
         (1 - (found_.curve->growth_ms(kept * found_.input_size) / whole));
}

void Adviser::offer_less_work(Advice advice) {
  const double work = mean_.wait_ms - mean_.ms(Part::queue) - mean_.ms(Part::network) +
                      found_.generation_ms.value_or(0);
  if (share(Part::queue) > 0.05 && advice.saved_ms > 0 && work > 0) {
    const double more =
        conditions_.open_loop() ? 0 : mean_.ms(Part::queue) * *advice.saved_ms / work;
    advice.evidence += more > 0
                           ? fmt::format(" The queue should shrink by {} with it.", format_ms(more))
                           : " The queue will shrink too, so the gain may be larger.";
    advice.saved_ms = *advice.saved_ms + more;
    advice.basis = Basis::inferred;
  }
  offer(std::move(advice));
}

std::optional<double> Adviser::held_back_ms() const {
  if (!found_.curve) return std::nullopt;
  return std::max(mean_.ms(Part::other) + found_.round_trip_ms - found_.curve->fixed_ms, 0.0);
}

void Adviser::on_network() {
  constexpr double nearby_ms = 10;
  const double setup = mean_.ms(Part::network) - found_.round_trip_ms;
  offer({"nearer_region", "Use a nearer region", found_.round_trip_ms - nearby_ms, Basis::inferred,
         fmt::format("A round trip that runs no model takes {}; within a region it is under {}.",
                     format_ms(found_.round_trip_ms), format_ms(nearby_ms)),
         "Call an endpoint in your servers' region, or move them beside it. Check with tokenpace "
         "compare."});
  offer({"connection_reuse", "Reuse connections", setup, Basis::measured,
         fmt::format("DNS, TCP and TLS took {} a request.", format_ms(setup)),
         "Keep one client for the life of your process, with keep-alive or HTTP/2. Check with "
         "--connections warm."});
  offer({"proxy", "Bypass or fix the proxy", found_.proxy_ms, Basis::measured,
         fmt::format("The same requests, sent directly, had their first output {} sooner.",
                     format_ms(found_.proxy_ms.value_or(0))),
         "Turn off its buffering (nginx: proxy_buffering off) and keep its upstream connections "
         "open."});
}

void Adviser::on_queue() {
  const std::string apply =
      conditions_.hosted ? "Use a priority or provisioned tier (OpenAI: service_tier), spread "
                           "the load over deployments, or let urgent requests go first."
                         : "Add a replica, or let urgent requests go first. Find what one can "
                           "take with tokenpace bench --capacity and your --budget.";
  const std::string title = "Add replicas, or a priority queue";
  offer(raise_the_cap(found_));
  const bool under_load = conditions_.open_loop() || conditions_.virtual_users() > 1;
  if (under_load && found_.failed_share > 0.2 + (2 * found_.idle_failed_share)) {
    advice_.push_back(
        {.code = "more_replicas",
         .title = title,
         .basis = Basis::measured,
         .evidence = fmt::format(
             "{:.0f}% of requests failed at this load, and the breakdown covers only the rest.",
             100 * found_.failed_share),
         .apply = apply,
         .urgent = true});
    return;
  }
  offer({"more_replicas", title, mean_.ms(Part::queue) - found_.cap_wait_ms,
         mean_.basis(Part::queue), fmt::format("Requests queue for {}.", part_of_wait(Part::queue)),
         apply,
         found_.cap_wait_ms > 0 ? std::nullopt : std::optional(found_.tail.ms(Part::queue))});
  const auto step = std::ranges::find_if(found_.steps, &LoadStep::strained);
  if (step == found_.steps.end() || share(Part::queue) > 0.05) return;
  const std::string when = fmt::format("at concurrency {}", step->concurrency);
  offer({.code = "more_replicas",
         .title = title,
         .saved_ms = step->queue_ms,
         .evidence =
             fmt::format("The wait grew from {} at concurrency 1 to {} {}.",
                         format_ms(mean_.wait_ms), format_ms(step->wait_ms.value_or(0)), when),
         .apply = apply,
         .when = when,
         .elsewhere = true});
}

void Adviser::on_prompt() {
  constexpr double long_enough_for_context = 2'000;
  const double length = found_.input_size;
  offer_less_work({"shorter_prompt", "Halve the prompt", saved_at_length(0.5), Basis::inferred,
                   fmt::format("Prefill of {} tokens takes {}.",
                               tokens(length - found_.cached_tokens), part_of_wait(Part::prefill)),
                   conditions_.input_tokens
                       ? fmt::format("Cut examples and old turns. Check with --input-tokens {}.",
                                     std::llround(length / 2))
                       : "Cut examples and old turns, and check with tokenpace compare.",
                   mean_.ms(Part::prefill) > 0 ? found_.tail.ms(Part::prefill) *
                                                     saved_at_length(0.5) / mean_.ms(Part::prefill)
                                               : 0});
  if (length < long_enough_for_context) return;
  offer_less_work({"less_context", "Retrieve a third less context", saved_at_length(2.0 / 3),
                   Basis::inferred,
                   fmt::format("Each further passage of 500 tokens costs {}.",
                               format_ms(saved_at_length(1 - (500 / length)))),
                   "If the prompt holds retrieved passages, rerank them and lower top-k."});
}

void Adviser::on_input() {
  Advice advice{.code = "shorter_input",
                .title = "Halve the input",
                .saved_ms = saved_at_length(0.5),
                .evidence = fmt::format("The work on {} takes {}.",
                                        describe_input(operation(), found_.input_size),
                                        part_of_wait(Part::prefill)),
                .apply = "Send shorter texts, or fewer in each request."};
  if (operation() == Operation::rerank) {
    // Each document is scored by itself, so a curve that bends upwards is only noise.
    advice.saved_ms = std::min(saved_at_length(0.5), mean_.ms(Part::prefill) / 2);
    advice.code = "fewer_passages";
    advice.title = "Rerank half as many passages";
    advice.apply =
        "Lower the top-k of the search before it, and check that the right passages are still "
        "found.";
  } else if (operation() == Operation::transcription) {
    advice.title = "Halve the audio that is left to transcribe";
    advice.apply = "Trim its silence, or send each phrase while the user is still speaking.";
  } else if (operation() == Operation::speech) {
    if (found_.of_a_stage) return;  // its text is the first sentence, which has advice of its own
    advice.apply = "Send the first sentence by itself, and the rest while that plays.";
  }
  offer_less_work(std::move(advice));
}

void Adviser::on_silence() {
  offer({"trim_silence", "Trim the leading silence", mean_.ms(Part::leading_silence),
         Basis::inferred,
         fmt::format("The reply opens with {} of silence.",
                     format_ms(mean_.ms(Part::leading_silence))),
         "Choose a voice that starts at once, or drop the silence before it is played. Dropping "
         "it saves less where the audio comes little faster than it plays."});
}

void Adviser::on_cold_start() {
  const std::string apply =
      conditions_.engine == "ollama"
          ? "Set OLLAMA_KEEP_ALIVE=-1, or keep_alive in each request."
          : "Keep one replica running, or send a small request more often than it unloads.";
  const std::string title =
      operation() == Operation::service ? "Keep the service warm" : "Keep the model warm";
  offer({"keep_warm", title, mean_.ms(Part::cold_start), mean_.basis(Part::cold_start),
         fmt::format("Starting after a pause takes {}.", part_of_wait(Part::cold_start)), apply,
         found_.tail.ms(Part::cold_start)});
  if (mean_.ms(Part::cold_start) > 0.05 * mean_.wait_ms || conditions_.idle_ms) return;
  offer({.code = "keep_warm",
         .title = title,
         .saved_ms = found_.first_request_extra_ms,
         .basis = Basis::measured,
         .evidence = fmt::format("The very first request took {} longer than the next.",
                                 format_ms(found_.first_request_extra_ms.value_or(0))),
         .apply = apply + " Check with --idle.",
         .when = "when it has gone cold",
         .elsewhere = true});
}

void Adviser::on_model() {
  offer_less_work({"less_reasoning", "Reason less", mean_.ms(Part::thinking),
                   mean_.basis(Part::thinking),
                   fmt::format("Reasoning takes {}, which is the most that this can save.",
                               part_of_wait(Part::thinking)),
                   lower_the_effort, found_.tail.ms(Part::thinking)});
  // Stalls are not the model's work.
  std::vector<double> rests;
  for (const Wait& wait : waits_) rests.push_back(model_.rest_ms(wait) - wait.detour_ms);
  const double own = mean_.ms(Part::prefill) + mean_.ms(Part::generation) +
                     std::clamp(stats::median(rests).value_or(0), 0.0, mean_.ms(Part::other));
  if (share(Part::queue) >= 0.5 || own < mean_.wait_ms / 3 || !mean_.knows(Part::queue) ||
      (generates() && !conditions_.stream) || operation() == Operation::service ||
      found_.buffered || model_.chunk_in_doubt())
    return;
  offer({"smaller_model", "Try a smaller model or a faster provider", own / 3, Basis::inferred,
         fmt::format("The model's own work takes {}. This assumes one that is a third quicker.",
                     format_ms(own)),
         fmt::format("Measure candidates with tokenpace pick{}.",
                     generates() ? "; tokenpace pick --published gives a shortlist" : "")});
}

void Adviser::on_stalls() {
  constexpr std::size_t fewest = 20, most_copies = 200;
  const Split& tail = found_.tail;
  const double stalled = tail.ms(Part::other) - mean_.ms(Part::other);
  if (waits_.size() < fewest || stalled < tail.wait_ms / 3 || share(Part::queue) > 0.25 ||
      !mean_.knows(Part::queue))
    return;
  std::vector<double> sorted;
  for (const Wait& wait : waits_) sorted.push_back(wait.wait_ms());
  std::ranges::sort(sorted);
  const double delay = std::min(stats::percentile(sorted, 90), 2 * stats::percentile(sorted, 50));
  const auto saved_over = [&](std::span<const Wait> waits) {
    stats::Moments saved;
    for (const Wait& wait : waits) {
      const double own = wait.wait_ms() - model_.rest_ms(wait);
      for (std::size_t i = 0; i < waits_.size(); i += 1 + (waits_.size() / most_copies)) {
        saved.add(std::max(wait.wait_ms() - (delay + own + model_.rest_ms(waits_[i])), 0.0));
      }
    }
    return saved.mean;
  };
  const auto copied = static_cast<double>(sorted.end() - std::ranges::upper_bound(sorted, delay));
  offer({"hedging", "Hedge slow requests", saved_over(waits_), Basis::inferred,
         fmt::format("The slowest requests stall for {} that neither length nor load explains. "
                     "This assumes that stalls are independent.",
                     format_ms(stalled)),
         fmt::format("Send a second copy after {} without output, and keep the first to answer: "
                     "{:.0f}% more requests.",
                     format_ms(delay), 100 * copied / static_cast<double>(sorted.size())),
         saved_over(slowest_of(waits_, found_.percent))});
}

void Adviser::on_whole_replies() {
  if (conditions_.stream && !found_.buffered) return;
  const std::optional<double> held = held_back_ms();
  const double reasoning =
      found_.reasoning_tokens / std::max(found_.reasoning_tokens + found_.output_tokens, 1.0);
  const auto part = [&](double share) {
    return held ? std::optional(*held * share) : std::nullopt;
  };
  const auto offer_even_unknown = [&](Advice advice) {
    held ? offer(std::move(advice)) : advice_.push_back(std::move(advice));
  };
  const bool uncounted = conditions_.reasoning_allowance > 0 && reasoning == 0;
  offer_even_unknown(
      {.code = found_.buffered ? "stop_buffering" : "streaming",
       .title = found_.buffered ? "Stop whatever buffers the stream" : "Stream the reply",
       .saved_ms = part(1 - reasoning),
       .evidence = fmt::format(
           "Nothing shows until all {} tokens are done.{}", tokens(found_.output_tokens),
           uncounted ? " Some may be reasoning, which streaming does not shorten." : ""),
       .apply =
           found_.buffered
               ? "Turn off buffering and compression in any proxy (nginx: proxy_buffering off)."
               : "Set stream to true, and show tokens as they come."});
  if (reasoning == 0) return;
  offer_even_unknown(
      {.code = "less_reasoning",
       .title = "Reason less",
       .saved_ms = part(reasoning),
       .evidence = fmt::format("{:.0f}% of the tokens are reasoning.", 100 * reasoning),
       .apply = lower_the_effort});
}

void Adviser::on_output() {
  constexpr double short_already = 32;
  const double generation = found_.generation_ms.value_or(0);
  if (generation < mean_.wait_ms / 2 || found_.output_tokens < short_already) return;
  offer({.code = "output_limit",
         .title = "Halve the output",
         .saved_ms = generation / 2,
         .evidence = fmt::format("Generating {} tokens takes {}.", tokens(found_.output_tokens),
                                 format_ms(generation)),
         .apply = fmt::format("Ask for a brief answer, and set max_tokens to {}.",
                              std::llround(found_.output_tokens / 2)),
         .after_first_output = true});
}

void Adviser::on_engine() {
  const bool queues = share(Part::queue) > 0.25;
  if (engine() == nullptr || (!queues && share(Part::prefill) < 0.25)) return;
  const Part part = queues ? Part::queue : Part::prefill;
  advice_.push_back({.code = "engine_settings",
                     .title = "Tune the engine",
                     .evidence = fmt::format("Its {} takes {}.", name_of(part), part_of_wait(part)),
                     .apply = fmt::format("Try {}, and check each change with tokenpace compare.",
                                          queues ? engine()->slots : engine()->prefill)});
}

std::vector<Advice> advise(const Explanation& found, std::span<const Wait> waits,
                           const WaitModel& model) {
  return Adviser(found, waits, model).all();
}

Advice raise_the_cap(const Explanation& found) {
  const Conditions& conditions = found.conditions;
  return {"raise_cap",
          "Raise your own concurrency cap",
          found.cap_wait_ms,
          Basis::measured,
          fmt::format(
              "Requests wait {} for {}, before they are sent.", format_ms(found.cap_wait_ms),
              conditions.route ? "the target's max_concurrency"
                               : fmt::format("your cap of {}", conditions.concurrency.value_or(0))),
          "Raise it, and explain again: the queue may only move to the server."};
}

bool worth_offering(const Advice& advice, const Explanation& found) {
  constexpr double least_ms = 5;
  return advice.saved_ms > std::max(0.05 * found.mean.wait_ms, least_ms) ||
         advice.tail_saved_ms > std::max(0.25 * found.tail.wait_ms, least_ms);
}

std::vector<Advice> ranked(std::vector<Advice> all) {
  // What holds only under conditions that the user may not have counts for half.
  std::ranges::sort(all, std::ranges::greater{}, [](const Advice& advice) {
    return std::tuple(advice.urgent, !advice.after_first_output,
                      advice.saved_ms.value_or(0) * (advice.when.empty() ? 1 : 0.5), advice.code);
  });
  set_each_key_once(all);
  return all;
}

}  // namespace tokenpace::explain
