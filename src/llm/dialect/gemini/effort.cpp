// Reads and changes how much a request in Gemini's API asks a model to think.
#include <algorithm>

#include "base/text.h"
#include "llm/dialect/gemini/fields.h"
#include "llm/dialect/gemini/gemini.h"

namespace tokenpace::llm::gemini {
namespace {

// No model takes both a level and a budget.
void change_thinking(BodyEdits& edits, const std::string& effort, bool by_level) {
  const Fields request(edits.body);
  const Fields config(request["generationConfig"]);
  const Fields thinking(config["thinkingConfig"]);
  const std::string level = thinking.spelling_of("thinkingLevel");
  const std::string budget = thinking.spelling_of("thinkingBudget");
  std::string change;
  JsonWriter json(change);
  json.begin_object().key(config.spelling_of("thinkingConfig")).begin_object();
  if (by_level) {
    json.text(level, thinking_level(effort));
  } else {
    json.field(budget,
               effort == "none" ? 0 : CanonicalRequest{.effort = effort}.budget_for_effort());
  }
  if (thinking[by_level ? "thinkingBudget" : "thinkingLevel"])
    json.key(by_level ? budget : level).raw("null");
  // Gemini refuses to show the thoughts of a model that does not think.
  if (effort == "none" && thinking["includeThoughts"].is_true())
    json.field(thinking.spelling_of("includeThoughts"), false);
  json.end_object().end_object();
  edits.set(request.spelling_of("generationConfig"), change);
}

}  // namespace

std::string thinking_level(std::string effort) {
  std::ranges::transform(effort, effort.begin(),
                         [](unsigned char c) { return static_cast<char>(std::toupper(c)); });
  return effort;
}

std::optional<std::string> effort_in(JsonSpan thinking_config) {
  const Fields thinking(thinking_config);
  if (!is_unset(thinking["thinkingLevel"])) return lower(thinking["thinkingLevel"].escaped());
  const std::optional<double> budget = thinking["thinkingBudget"].number();
  if (budget == 0) return "none";
  if (budget > 8'192) return "high";
  if (budget > 0) return budget > 2'048 ? "medium" : "low";
  // A budget of -1 leaves it to the model.
  if (budget || thinking["includeThoughts"].is_true()) return "";
  return std::nullopt;
}

std::optional<std::string> effort_of(const JsonObject& body) {
  return effort_in(Fields(member_of(body, "generationConfig"))["thinkingConfig"]);
}

void set_effort(BodyEdits& edits, const std::string& effort) {
  change_thinking(edits, effort, effort != "none");
}

void set_budget(BodyEdits& edits, const std::string& effort) {
  change_thinking(edits, effort, false);
}

// Every model that thinks takes a budget, but only the later ones a level.
void lower_effort(BodyEdits& edits) {
  const Fields config(member_of(edits.body, "generationConfig"));
  change_thinking(edits, "low", !is_unset(Fields(config["thinkingConfig"])["thinkingLevel"]));
}

}  // namespace tokenpace::llm::gemini
