#include "llm/dialect/model_quirks.h"

#include <fmt/format.h>

#include <algorithm>

#include "llm/dialect/anthropic/anthropic.h"
#include "llm/dialect/gemini/gemini.h"

namespace tokenpace::llm {
namespace {

// Lists are separated by spaces.
struct KnownModels {
  std::string_view names;    // with - for a dot. Each may be any run of whole words in a name
  std::string_view efforts;  // empty where it takes all that its API has
  bool budget = false, no_budget = false;
  std::string_view no_sampling, no_sampling_while_thinking;
  bool one_of_temperature_and_top_p = false, tools_need_responses = false;
};

constexpr std::string_view claudes_sampling = "temperature top_p top_k";
constexpr std::string_view gpts_sampling = "temperature top_p frequency_penalty presence_penalty";

// The first row that matches counts, so a family follows its versions.
constexpr auto known_models = std::to_array<KnownModels>({
    {.names = "claude-opus-4-7 claude-opus-4-8 claude-opus-5 claude-sonnet-5 claude-haiku-5 "
              "claude-fable claude-mythos",
     .no_budget = true,
     .no_sampling = claudes_sampling},
    {.names = "claude-opus-4-6 claude-sonnet-4-6",
     .efforts = "none low medium high max",
     .no_sampling_while_thinking = claudes_sampling,
     .one_of_temperature_and_top_p = true},
    {.names = "claude-opus-4-1 claude-opus-4-5 claude-sonnet-4-5 claude-haiku-4-5",
     .budget = true,
     .no_sampling_while_thinking = claudes_sampling,
     .one_of_temperature_and_top_p = true},
    {.names = "claude-3 claude-4 claude-opus-4 claude-sonnet-4",
     .budget = true,
     .no_sampling_while_thinking = claudes_sampling},

    {.names = "gemini-2-5-pro", .efforts = "minimal low medium high", .budget = true},
    {.names = "gemini-1 gemini-2", .budget = true},
    {.names = "gemini-3-pro", .efforts = "low high"},
    {.names = "gemini-3-1-pro", .efforts = "low medium high"},

    {.names = "gpt-5-chat gpt-5-1-chat gpt-5-2-chat gpt-5-3-chat"},
    {.names = "gpt-5-4 gpt-5-5",
     .efforts = "none low medium high xhigh",
     .no_sampling_while_thinking = gpts_sampling,
     .tools_need_responses = true},
    {.names = "gpt-5-6 gpt-5-7 gpt-5-8 gpt-5-9 gpt-6",
     .efforts = "none low medium high xhigh max",
     .no_sampling_while_thinking = gpts_sampling,
     .tools_need_responses = true},
    {.names = "gpt-5-2 gpt-5-3",
     .efforts = "none low medium high xhigh",
     .no_sampling_while_thinking = gpts_sampling},
    {.names = "gpt-5-1",
     .efforts = "none low medium high",
     .no_sampling_while_thinking = gpts_sampling},
    {.names = "gpt-5", .efforts = "minimal low medium high", .no_sampling = gpts_sampling},
    {.names = "o1 o3 o4-mini", .efforts = "low medium high", .no_sampling = gpts_sampling},
    {.names = "grok-3-mini", .efforts = "low high"},
});

std::uint8_t bit_among(std::span<const std::string_view> names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? 0 : static_cast<std::uint8_t>(1U << (found - names.begin()));
}

std::uint8_t bits_among(std::span<const std::string_view> names, std::string_view list) {
  std::uint8_t bits = 0;
  for (const std::string_view name : split(list, ' ')) bits |= bit_among(names, name);
  return bits;
}

// Providers and resellers wrap a name in their own ways: us.anthropic.claude-…, openai/gpt-5.1.
const KnownModels* row_for(std::string_view model) {
  std::string words = "-" + lower(model) + "-";
  std::ranges::replace_if(words, [](char c) { return !is_letter(c) && !is_digit(c); }, '-');
  for (const KnownModels& row : known_models) {
    for (std::string_view rest = row.names; !rest.empty();) {
      const std::string_view name = rest.substr(0, rest.find(' '));
      rest.remove_prefix(std::min(name.size() + 1, rest.size()));
      const std::size_t at = words.find(name);
      if (at != std::string::npos && words[at - 1] == '-' && words[at + name.size()] == '-')
        return &row;
    }
  }
  return nullptr;
}

// False where the client's cap leaves no room for the least budget.
bool write_budget(const Dialect& dialect, BodyEdits& edits, std::string_view effort) {
  if (dialect.api == Api::gemini) {
    gemini::set_budget(edits, std::string(effort));
    return true;
  }
  const std::int64_t budget = CanonicalRequest{.effort = std::string(effort)}.budget_for_effort();
  const std::int64_t room = output_cap_of(dialect, edits.body).value_or(budget + 1) - 1;
  if (room < anthropic::least_thinking_budget) return false;
  edits.replace("thinking",
                fmt::format(R"({{"type":"enabled","budget_tokens":{}}})", std::min(budget, room)));
  return true;
}

}  // namespace

std::uint8_t effort_bit(std::string_view effort) { return bit_among(effort_levels, effort); }
std::uint8_t sampling_bit(std::string_view setting) {
  return bit_among(sampling_settings, setting);
}

Quirks with_models_quirks(Quirks quirks, Api api, std::string_view model) {
  if (std::exchange(quirks.for_a_model, true)) return quirks;
  if (const KnownModels* row = row_for(model)) {
    if (!row->efforts.empty())
      quirks.refused_efforts |= static_cast<std::uint8_t>(~bits_among(effort_levels, row->efforts));
    quirks.older_thinking = quirks.older_thinking || row->budget;
    quirks.no_budget = row->no_budget;
    quirks.refused_sampling = bits_among(sampling_settings, row->no_sampling);
    quirks.refused_while_thinking = bits_among(sampling_settings, row->no_sampling_while_thinking);
    quirks.one_of_temperature_and_top_p = row->one_of_temperature_and_top_p;
    quirks.tools_need_responses = row->tools_need_responses;
  }
  if (quirks.older_thinking) return quirks;
  if (api == Api::anthropic) quirks.refused_efforts |= effort_bit("minimal");
  if (api == Api::gemini) quirks.refused_efforts |= bits_among(effort_levels, "xhigh max");
  return quirks;
}

std::string_view nearest_effort(const Quirks& quirks, std::string_view effort) {
  if ((quirks.refused_efforts & effort_bit(effort)) == 0) return effort;
  const auto asked = std::ranges::find(effort_levels, effort) - effort_levels.begin();
  for (std::ptrdiff_t step = 1; step < std::ssize(effort_levels); ++step) {
    // Of two that are as near, the lower is quicker and cheaper.
    for (const std::ptrdiff_t at : {asked - step, asked + step}) {
      if (at < 1 || at >= std::ssize(effort_levels)) continue;
      const std::string_view level = effort_levels.at(static_cast<std::size_t>(at));
      if ((quirks.refused_efforts & effort_bit(level)) == 0) return level;
    }
  }
  return {};
}

bool takes_sampling(const Quirks& quirks, std::string_view setting, bool thinks) {
  return ((quirks.refused_sampling | (thinks ? quirks.refused_while_thinking : 0)) &
          sampling_bit(setting)) == 0;
}

void Written::note(std::string_view change) {
  changes.append(changes.empty() ? "" : ", ").append(change);
}

void write_effort(const Dialect& dialect, const Quirks& quirks, BodyEdits& edits,
                  std::string_view effort, Written& written) {
  written.effort = nearest_effort(quirks, effort);
  written.budget = quirks.older_thinking && !written.effort.empty() && written.effort != "none" &&
                   (dialect.api == Api::anthropic || dialect.api == Api::gemini);
  if (written.budget && !write_budget(dialect, edits, written.effort)) {
    written.effort.clear();
    written.budget = false;
  }
  if (written.effort != effort)
    written.note(written.effort.empty() ? "drop_effort" : "nearest_effort");
  if (written.budget) {
    written.note("thinking_budget");
  } else if (!written.effort.empty() && dialect.client.set_effort != nullptr) {
    dialect.client.set_effort(edits, written.effort);
  }
}

}  // namespace tokenpace::llm
