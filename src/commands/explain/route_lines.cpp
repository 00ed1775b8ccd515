#include "commands/explain/route_lines.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "model/api.h"

namespace tokenpace::explain {
namespace {

// Engines cache prefixes unasked, so only these providers have anything to mark.
bool takes_markers(const Conditions& conditions) {
  if (conditions.engine) return false;
  return conditions.api == name_of(Api::anthropic) || conditions.provider == "anthropic" ||
         (conditions.provider == "openai" && conditions.api != name_of(Api::openai_completions));
}

// The budget that the advice leads to, since a limit is derived from one.
std::vector<RouteLine> for_a_total(const Advice& advice, const Explanation& found) {
  constexpr double step_ms = 100;
  const double total_ms =
      found.mean.wait_ms + found.generation_ms.value_or(0) - advice.saved_ms.value_or(0);
  return {{fmt::format(R"(budget = "total={:.0f}ms")", std::ceil(total_ms / step_ms) * step_ms),
           "or add this clause to its budget"},
          {fmt::format("output_limit = {{ floor = {} }}",
                       std::clamp(std::llround(found.output_tokens / 4), 16LL, 64LL)),
           "cuts answers that would miss it"}};
}

}  // namespace

std::vector<RouteLine> route_lines_for(const Advice& advice, const Explanation& found) {
  const std::string& code = advice.code;
  const std::string engine = found.conditions.engine.value_or("");
  const Operation operation = found.conditions.operation();
  if (operation == Operation::service || operation == Operation::realtime) return {};
  if (code == "connection_reuse")
    return {{"keep_warm = { models = false, prefixes = 0 }", "keeps connections open"}};
  if (code == "hedging") return {{"hedge = { max_spend = 0.1 }", "needs two targets"}};
  // The rest act only on requests that generate.
  if (!found.conditions.generates()) return {};
  if (code == "more_replicas")
    return {{"cache = {}", R"(if requests repeat; mode = "semantic" also matches other wordings)"},
            {"batch = {}", "for work that can wait"}};
  if (code == "prompt_caching" && takes_markers(found.conditions))
    return {{"prompt_cache = {}", "marks prefixes, and says what breaks them"}};
  if (code == "shorter_prompt")
    return {{"compress = {}", "saves less: it only tidies tool results and <context>"}};
  if (code == "less_context")
    return {{"compress = { level = 2, keep = 0.67 }", "if they are tool results or in <context>"}};
  if (code == "keep_warm") return {{"keep_warm = {}", "a request every 4 min, at most $1 a day"}};
  if (code == "smaller_model")
    return {{R"(complexity = { fast = "small" })",
             "simple requests go to a faster target, here called small"},
            {R"(cascade = { fast = "small" })", "or all do, and are refined afterwards"}};
  if (code == "output_limit") return for_a_total(advice, found);
  if (code == "engine_settings" && (engine == "vllm" || engine == "sglang"))
    return {{fmt::format(R"(disaggregate = {{ protocol = "{}", prefill = ["p1"] }})", engine),
             "with a prefill server p1"}};
  return {};
}

void set_each_key_once(std::span<Advice> all) {
  std::set<std::string> keys;
  for (const bool wider : {true, false}) {
    for (Advice& advice : all) {
      if ((advice.code == "keep_warm" || advice.code == "less_context") != wider) continue;
      std::erase_if(advice.route, [&](const RouteLine& each) {
        return !keys.insert(each.line.substr(0, each.line.find(" = "))).second;
      });
    }
  }
}

}  // namespace tokenpace::explain
