// The advice on caching a prompt's prefix.
#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "commands/explain/adviser.h"

namespace tokenpace::explain {

double Adviser::saved_by_a_cache() const {
  constexpr double shared = 0.9;
  if (!found_.curve) return mean_.ms(Part::prefill) * shared;
  const double whole = found_.curve->growth_ms(found_.input_size);
  const double left = found_.curve->growth_ms(found_.input_size, shared * found_.input_size);
  return whole > 0 ? saved_at_length(0) * (1 - (left / whole)) : 0;
}

bool Adviser::on_prefix_break() {
  constexpr double least_share = 0.1;
  const auto& broken = found_.prefix_break;
  if (!broken || broken->share < least_share) return false;
  Advice advice{
      .code = "steady_prefix",
      .title = "Move what changes to the end of the prompt",
      .evidence = fmt::format(
          "{:.0f}% of prompts repeat an earlier one, but only after a change, most often in {}.",
          100 * broken->share, broken->commonest),
      .apply =
          "Keep all that comes before the new turn byte for byte the same, and check that the "
          "cached tokens rise."};
  if (!mean_.knows(Part::prefill)) {
    advice_.push_back(std::move(advice));
    return true;
  }
  advice.saved_ms = broken->share * saved_by_a_cache();
  advice.when = "if 90% of such a prompt follows the change";
  advice.evidence += fmt::format(" Prefill takes {}.", part_of_wait(Part::prefill));
  offer_less_work(std::move(advice));
  return true;
}

bool Adviser::on_known_sharing(Advice advice) {
  stats::Moments shared;
  for (const Wait& wait : waits_) {
    if (wait.shared_tokens) shared.add(std::max(*wait.shared_tokens, wait.cached_tokens));
  }
  if (2 * shared.n < static_cast<double>(waits_.size())) return false;
  const double fresh = found_.input_size - found_.cached_tokens;
  const double missed = shared.mean - found_.cached_tokens;
  if (fresh <= 0 || missed < 0.1 * found_.input_size) return true;
  advice.saved_ms = std::min(mean_.ms(Part::prefill) * missed / fresh, saved_at_length(0));
  advice.evidence = fmt::format(
      "{:.0f}% of each prompt repeats an earlier one, and the server reported {:.0f}% as cached. "
      "Prefill takes {}.",
      100 * shared.mean / found_.input_size, 100 * found_.cached_tokens / found_.input_size,
      part_of_wait(Part::prefill));
  if (!mean_.knows(Part::prefill)) advice.saved_ms.reset();
  offer_less_work(std::move(advice));
  return true;
}

void Adviser::on_caching() {
  if (found_.cached_tokens > found_.input_size / 2 || conditions_.cache_mode == "warm") return;
  std::string apply = "Put what every request shares first, and keep it byte for byte the same";
  if (conditions_.api == "anthropic") apply += "; mark its end with cache_control";
  if (conditions_.provider == "openai" || conditions_.provider == "azure")
    apply += "; send prompt_cache_key";
  if (engine() != nullptr) apply += fmt::format("; the server needs {}", engine()->caching);
  Advice advice{"prompt_caching",
                "Cache the prompt's prefix",
                saved_by_a_cache(),
                Basis::inferred,
                fmt::format("Prefill takes {}. This assumes that 90% of a prompt can be shared.",
                            part_of_wait(Part::prefill)),
                apply + ". Check with --cache warm."};
  if (on_known_sharing(advice)) return;
  // A cache that reports hits on real prompts already saves all that they share.
  if (real_prompts() && found_.cached_tokens > 0) return;
  if (real_prompts() && !found_.warm_prefix) {
    offer_caching_unmeasured(std::move(advice));
    return;
  }
  if (real_prompts()) advice.when = "if your prompts share that much";
  if (conditions_.prompts && conditions_.cache_mode == "cold") {
    advice.when = "if your prompts share that much, and miss it today";
    advice.apply =
        "Here each prompt got a random prefix, so that none hit the cache: tokenpace bench shows "
        "how they fare as they are. " +
        advice.apply;
  }
  if (const auto& warm = found_.warm_prefix) {
    const double gain =
        std::min(warm->cold_ms - warm->warm_ms, mean_.ms(Part::prefill) + mean_.ms(Part::other));
    if (warm->hits || gain > saved_by_a_cache() / 2) {
      advice.saved_ms = gain;
      advice.basis = Basis::measured;
      advice.evidence =
          fmt::format("With 90% of the prompt shared, the first token took {}, not {}{}.",
                      format_ms(warm->warm_ms), format_ms(warm->cold_ms),
                      warm->hits ? ", and the server reported the hits" : "");
    } else if (conditions_.hosted) {
      return;
    } else {
      advice.title = "Turn on the server's prefix cache";
      advice.evidence += " A shared prefix gained nothing, so its cache seems to be off.";
    }
  }
  offer_less_work(std::move(advice));
}

void Adviser::offer_caching_unmeasured(Advice advice) {
  if (share(Part::prefill) < 0.25) return;
  advice.saved_ms.reset();
  advice.evidence = fmt::format(
      "Prefill takes {}, and the server reported no cached tokens. A cache saves only the part "
      "that prompts share, which this run does not show.",
      part_of_wait(Part::prefill));
  advice_.push_back(std::move(advice));
}

}  // namespace tokenpace::explain
