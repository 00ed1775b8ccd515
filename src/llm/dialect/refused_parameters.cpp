// Reads which parameter an error refuses. See corrected_quirks() in model_quirks.h.

#include <algorithm>

#include "llm/dialect/model_quirks.h"
#include "llm/dialect/server_error.h"

namespace tokenpace::llm {
namespace {

class Refusal {
 public:
  // An error may quote the whole request elsewhere, so only its message and its place are read.
  explicit Refusal(std::string_view body) : text_(error_message(body)) {
    const JsonObject error = scan_object(body);
    if (error["detail"].is_array() || error["message"]["detail"].is_array()) text_.clear();
    text_ += " " + error["error"]["param"].text();
    for (const JsonSpan list : {error["detail"], error["message"]["detail"]}) {
      for (const JsonSpan detail : list.items())
        text_.append(" ").append(detail["loc"].raw()).append(" ").append(detail["msg"].raw());
    }
    text_ = lower(text_);
    words_ = " " + text_ + " ";
    std::ranges::replace_if(words_, [](char c) { return !is_letter(c) && c != '_'; }, ' ');
  }

  [[nodiscard]] bool says(std::initializer_list<std::string_view> phrases) const {
    return contains_any(text_, phrases);
  }
  // As a whole word, in snake case or in camel case.
  [[nodiscard]] bool names(std::string_view name) const {
    const std::string word = " " + std::string(name) + " ";
    return contains(words_, word) || contains(words_, replaced(word, "_", ""));
  }
  [[nodiscard]] bool is_of_the_unsupported() const {
    return says({"unsupported", "not support", "n't support", "unrecognized", "unknown",
                 "unexpected", "deprecated", "not permitted", "not allowed", "extra_forbidden",
                 "not enabled", "when thinking is enabled"});
  }

 private:
  std::string text_, words_;
};

// False where it is not about the level.
bool correct_level(Quirks& quirks, const std::string& effort, const Refusal& refusal) {
  std::uint8_t offered = 0;
  for (const std::string_view level : effort_levels) {
    if (level != effort && level != "none" && refusal.names(level)) offered |= effort_bit(level);
  }
  const bool about_effort = refusal.says({"effort", "thinking", "think value"});
  const bool named = refusal.names(effort);
  const bool must_think = effort == "none" && about_effort &&
                          refusal.says({"type.disabled", "budget 0", "budget to 0", "be disabled"});
  const bool lists_others = offered != 0 && (about_effort || named);
  const bool unsupported = about_effort && named && refusal.is_of_the_unsupported();
  if (!must_think && !lists_others && !unsupported) return false;
  quirks.refused_efforts |= effort_bit(effort);
  // A list of levels does not say whether reasoning can be switched off.
  if (offered != 0)
    quirks.refused_efforts |= static_cast<std::uint8_t>(~(offered | effort_bit("none")));
  return true;
}

void correct_reasoning(Quirks& quirks, Api api, const Written& written, const Refusal& refusal) {
  const bool has_budgets = api == Api::anthropic || api == Api::gemini;
  if (api == Api::openai_chat && refusal.says({"/responses"}) && refusal.names("tools")) {
    quirks.tools_need_responses = true;
  } else if (written.budget) {
    if (!refusal.is_of_the_unsupported() || !refusal.says({"type.enabled", "budget"})) return;
    quirks.older_thinking = false;
    quirks.no_budget = true;
  } else if (correct_level(quirks, written.effort, refusal)) {
    return;
  } else if (has_budgets) {
    if ((refusal.is_of_the_unsupported() || refusal.says({"does not match"})) &&
        refusal.says({"adaptive", "effort", "output_config", "thinking level", "thinking_level",
                      "thinkinglevel"})) {
      quirks.older_thinking = true;
      quirks.no_budget = false;
    }
  } else if (refusal.is_of_the_unsupported() && refusal.says({"effort", "support thinking"})) {
    quirks.refused_efforts = 0xFF;
  }
}

void correct_sampling(Quirks& quirks, const Written& written, const Refusal& refusal) {
  if ((written.sampling & sampling_bit("top_p")) != 0 && refusal.names("top_p") &&
      refusal.says({"cannot both"})) {
    quirks.one_of_temperature_and_top_p = true;
    return;
  }
  if (!refusal.is_of_the_unsupported()) return;
  // Many models refuse a setting only while they reason.
  const bool thinks = written.budget || (!written.effort.empty() && written.effort != "none");
  for (const std::string_view setting : sampling_settings) {
    if ((written.sampling & sampling_bit(setting)) == 0 || !refusal.names(setting)) continue;
    (thinks ? quirks.refused_while_thinking : quirks.refused_sampling) |= sampling_bit(setting);
  }
}

void correct_chat(Quirks& quirks, const Written& written, const Refusal& refusal) {
  if (!refusal.is_of_the_unsupported()) return;
  if (written.cap && refusal.names(cap_field(dialect_of(Api::openai_chat), quirks)))
    quirks.modern_cap = !quirks.modern_cap;
  if (written.stream_options && refusal.says({"stream_options", "include_usage"}))
    quirks.include_usage = false;
  if (written.past_reasoning && refusal.names("reasoning_content")) quirks.past_reasoning = false;
}

}  // namespace

std::optional<Quirks> corrected_quirks(Quirks quirks, Api api, const Written& written,
                                       std::string_view error) {
  const Refusal refusal(error);
  const Quirks before = quirks;
  if (api == Api::openai_chat) correct_chat(quirks, written, refusal);
  correct_sampling(quirks, written, refusal);
  // A refusal of sampling often mentions the reasoning that rules it out.
  if (quirks == before && (written.budget || !written.effort.empty()))
    correct_reasoning(quirks, api, written, refusal);
  // A strict server may not say which field it does not know.
  if (quirks == before && written.cache_salt) quirks.cache_salt = false;
  return quirks == before ? std::nullopt : std::optional(quirks);
}

}  // namespace tokenpace::llm
