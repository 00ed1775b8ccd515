// The flags and help of `tokens`.
#include "cli/commands.h"
#include "cli/shared_flags.h"
#include "commands/tokens/driver.h"

namespace tokenpace::cli {

constexpr const char* tokens_examples = R"(Examples:
  tokenpace tokens prompt.txt
  tokenpace tokens prompt.txt --target localhost:8080 --output-tokens 300
  git diff | tokenpace tokens --target anthropic/claude-haiku-4-5)";

Command tokens_command() {
  auto options = std::make_shared<tokens::TokensOptions>();
  std::vector<Flag> prices = price_flags(options->target);
  prices.resize(2);
  return {.name = "tokens",
          .summary = "Count a prompt's tokens, and predict its latency and cost",
          .examples = tokens_examples,
          .groups =
              {{"Options",
                {{"FILE", "",
                  "One prompt: text, or a JSON request with messages\n(standard input by default)",
                  text_into(options->file)},
                 {"--target", "TARGET", "The target whose tokenizer, runs and price to use",
                  text_into(options->name)},
                 {"--output-tokens", "N", "The reply's length (default 200)",
                  count_into(options->output_tokens, 1, loadgen::Lengths::most_tokens)},
                 json_flag(options->json),
                 database_flag(options->db)}},
               target_flags(options->target),
               {"Price", std::move(prices)}},
          .run = [options] { return run_tokens(*options); }};
}

}  // namespace tokenpace::cli
