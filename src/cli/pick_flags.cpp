// The flags and help of `pick`.
#include "cli/commands.h"
#include "cli/shared_flags.h"
#include "commands/pick/driver.h"

namespace tokenpace::cli {
namespace {

constexpr const char* pick_examples = R"(Exit status:
  0 one fits, 1 none does, 2 bad input, 3 undecided, 4 nothing succeeded,
  130 interrupted

Examples:
  tokenpace pick --published --budget voice
  tokenpace pick openai/gpt-4.1-mini groq/llama-3.1-8b-instant --budget voice
  tokenpace pick small large --budget chat --eval cases.csv --min-quality 0.8
  tokenpace pick small large --eval cases.csv --router router.json
  tokenpace pick small large --steps 20 --budget total=60s
  tokenpace pick --run last --budget ttft=400ms --rank cost)";

std::vector<Flag> own_flags(pick::PickOptions& options) {
  std::vector<Flag> own{
      {"TARGET", "", "The models to choose from: URLs, provider/model or\nnames, as for bench",
       texts_into(options.bench.targets), true},
      {"--budget", "TEXT",
       "Drop models that miss this budget. With --steps, its\ntotal is for a whole task",
       text_into(options.bench.conditions.budget)},
      {"--min-quality", "SHARE", "Drop models whose quality is below this",
       share_into(options.rule.min_quality)},
      {"--rank", "BY", "quality, cost, latency or throughput", choice_into(options.rule.rank)}};
  std::ranges::move(evaluation_flags(options.evaluation, options.bench), std::back_inserter(own));
  own.insert(own.end(), {{"--router", "FILE",
                          "Also learn which prompts need the stronger of two\ntargets, for the "
                          "gateway's complexity routing",
                          text_into(options.router)},
                         {"--run", "RUN", "Rank stored results instead; may be repeated",
                          texts_into(options.runs), true},
                         {"--published", "", "A shortlist from unverified figures; no key needed",
                          switch_on(options.published)}});
  return own;
}

}  // namespace

Command pick_command() {
  auto options = std::make_shared<pick::PickOptions>();
  return {.name = "pick",
          .summary = "Drop the models that miss the budget, and rank the rest",
          .examples = pick_examples,
          .groups = groups_with(options->bench, own_flags(*options), {"--capacity", "--up-to"}),
          .run = [options] { return run_pick(*options); }};
}

}  // namespace tokenpace::cli
