#include "commands/tokens/driver.h"

#include <fmt/format.h>
#include <unistd.h>

#include "base/lists.h"
#include "base/units.h"
#include "commands/common/console.h"
#include "commands/common/stored_runs.h"
#include "commands/tokens/prediction.h"
#include "commands/tokens/token_count.h"
#include "results/render/json_parts.h"

namespace tokenpace::tokens {
namespace {

struct Answer {
  TokenCount count;
  Prediction prediction;
  std::optional<double> cost_usd;
  bool simulated = false;
};

Chat read_prompt(const std::optional<std::string>& file) {
  const bool piped = file.value_or("-") == "-";
  if (piped && ::isatty(STDIN_FILENO) == 1)
    throw Error("tokens needs a prompt.", "Name a file, or pipe the text in.");
  const InputFile input(piped ? "/dev/stdin" : *file);
  const std::string text = read_text(input, loadgen::RowRules{}.max_row_bytes);
  if (trim(text).empty())
    throw Error(fmt::format("{} holds no prompt.", piped ? "standard input" : *file),
                "Give some text.");
  JsonParser parser;
  const Json request = parser.parse(text);
  if (!request && lower(input.path()).ends_with(".json") && contains(text, "\"messages\"")) {
    throw Error(
        fmt::format("{} looks like a request, but is not valid JSON.", input.path()),
        "Look for a stray comma, a comment or a code fence. To count it as text, pipe it in.");
  }
  if (!loadgen::member(request, "messages").is_array()) return {.messages = {{.text = text}}};
  loadgen::Table table(input, {.kind = loadgen::Layout::Kind::json},
                       loadgen::row_names(std::nullopt));
  table.next();
  return loadgen::read_prompt_row(table, std::nullopt).chat;
}

// Only the latest runs, since an endpoint changes.
std::vector<explain::Phase> stored_phases(const Target& target,
                                          const std::optional<std::string>& db) {
  constexpr int most_runs = 5;
  std::vector<explain::Phase> phases;
  const auto database = store::Database::open_existing(database_path(db));
  for (int used = 0; const Run& run : database ? database->runs() : std::vector<Run>{}) {
    std::vector<ResultInfo> results = database->results(run.id);
    std::erase_if(results, [&](const ResultInfo& info) {
      const Conditions& was = info.conditions;
      return was.target != target.name || was.reasoning != target.reasoning ||
             (target.model && was.model != target.model);
    });
    explain::WaitLog log;
    for (const ResultInfo& info : results)
      database->for_each_record(run.id, info.index,
                                [&](const Record& record) { log.add(record.result, record); });
    append_all(phases, log.phases(results));
    if (!results.empty() && ++used == most_runs) break;
  }
  return phases;
}

Answer answer_for(const Chat& chat, const TokensOptions& options) {
  if (!options.name) return {.count = estimate_tokens(chat)};
  const auto targets = open_targets({*options.name}, options.target, {}, true);
  loadgen::TargetState& target_state = *targets.front().target_state;
  if (target_state.pipeline) {
    throw Error(*options.name + " is a pipeline, and each model counts tokens in its own way.",
                "Name one of its stages.");
  }
  Answer answer{.count = count_tokens(target_state, chat, interrupted),
                .simulated = targets.front().simulator != nullptr};
  const std::vector<explain::Phase> phases = stored_phases(target_state.target, options.db);
  answer.prediction = predict(phases, static_cast<double>(answer.count.tokens),
                              static_cast<double>(options.output_tokens));
  std::optional<Price> price = target_state.target.price;
  for (const explain::Phase& phase : phases) {
    const Conditions& was = phase.info.conditions;
    if (!price && was.input_price && was.output_price)
      price = Price{{*was.input_price, *was.output_price}};
    answer.simulated = answer.simulated || was.simulated;
  }
  if (price)
    answer.cost_usd = plain_cost(
        *price, {answer.count.tokens, options.output_tokens + answer.prediction.reasoning_tokens});
  return answer;
}

std::string as_json(const Answer& answer, const TokensOptions& options) {
  const Prediction& times = answer.prediction;
  results::JsonOutput json;
  json.field("input_tokens", answer.count.tokens);
  json.field("tokens_estimated", !answer.count.endpoint).field("counted_by", answer.count.endpoint);
  json.field("with_template", answer.count.with_template)
      .field("why_estimated", answer.count.why_estimated);
  json.field("output_tokens", options.output_tokens).field("simulated", answer.simulated);
  json.field("reasoning_tokens", times.reasoning_tokens);
  json.field("ttft_ms", results::tidy(times.ttft_ms))
      .field("ttfo_ms", results::tidy(times.ttfo_ms));
  json.field("total_ms", results::tidy(times.total_ms))
      .field("cost_usd", results::tidy_usd(answer.cost_usd));
  json.field("stored_requests", times.requests).field("caveat", times.caveat);
  return json.finish();
}

std::string as_text(const Answer& answer, const TokensOptions& options,
                    const results::Style& style) {
  const TokenCount& count = answer.count;
  const std::string how =
      count.endpoint ? fmt::format("counted by {}{}, {} the chat template",
                                   answer.simulated ? "the simulator's " : "", *count.endpoint,
                                   count.with_template ? "with" : "without")
                     : "an estimate from the text's length: " +
                           count.why_estimated.value_or("give --target for a count and its times");
  std::string out = style.paragraph(
      results::Color::bold,
      (count.endpoint ? "" : "About ") + count_of(count.tokens, "token") + "  ", how);
  if (!options.name) return out;
  const Prediction& times = answer.prediction;
  const results::Cell output =
      results::dim("with " + count_of(options.output_tokens, "token") + " out");
  const std::string reasoning =
      times.reasoning_tokens > 0
          ? fmt::format(" and the usual {} of reasoning", format_count(times.reasoning_tokens))
          : " and no reasoning";
  std::vector<results::Row> rows{{{"First token"}, results::time_cell(times.ttft_ms, "unknown")}};
  if (times.ttfo_ms > times.ttft_ms.value_or(0) + 1)
    rows.push_back({{"First output"}, results::time_cell(times.ttfo_ms, "unknown")});
  rows.push_back({{"Whole reply"}, results::time_cell(times.total_ms, "unknown"), output});
  rows.push_back({{"Cost"},
                  {answer.cost_usd ? format_usd(*answer.cost_usd) : "unknown"},
                  answer.cost_usd ? results::dim(output.text + reasoning)
                                  : results::dim("give --price or --prices")});
  std::string basis =
      times.ttft_ms
          ? fmt::format("Typical times with a cold cache, predicted from {}{}.",
                        count_of(times.requests, "stored request"),
                        answer.simulated ? " (simulated)" : "")
          : "For times, store a run of this target at about this length, with bench or explain.";
  if (times.caveat) basis += " " + *times.caveat;
  return out + "\n" + table(style, rows, "lrl") + "\n" +
         style.paragraph(results::Color::dim, "", basis);
}

}  // namespace

ExitStatus run_tokens(const TokensOptions& options) {
  const Answer answer = answer_for(read_prompt(options.file), options);
  print_result(options.json ? as_json(answer, options) : as_text(answer, options, result_style()));
  return ExitStatus::done;
}

}  // namespace tokenpace::tokens
