#include "results/render/tables.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/cells.h"
#include "base/lists.h"
#include "base/text.h"
#include "results/render/headline.h"
#include "results/render/json_parts.h"
#include "results/render/labels.h"
#include "results/render/overview.h"
#include "results/render/stage_table.h"
#include "results/render/task_report.h"
#include "results/render/terminal.h"

namespace tokenpace::results {
namespace {

// With those of the results, where all have the same.
std::vector<Fact> shared_facts(const RunSummary& summary) {
  std::vector<Fact> facts = facts_of(summary);
  if (summary.results.empty()) return facts;
  for (const Fact& fact : facts_of(summary.results.front().info)) {
    const bool shared = std::ranges::all_of(summary.results, [&](const ResultSummary& result) {
      return std::ranges::count(facts_of(result.info), fact.text, &Fact::text) > 0;
    });
    if (shared) add_once(facts, fact, &Fact::label);
  }
  return facts;
}

using Columns = std::vector<std::pair<std::string, Value>>;

Value stages_cell(const ResultSummary& result, double StageShare::* figure) {
  if (!result.stages) return {};
  std::string text;
  JsonWriter json(text);
  json.begin_object();
  for (const StageShare& share : result.stages->stages) json.field(share.name, tidy(share.*figure));
  json.end_object();
  return text;
}

Columns columns_of(const ResultSummary& result, const std::string& label,
                   const RunSummary& summary) {
  const Conditions& conditions = result.info.conditions;
  const std::optional<Slice>& slice = result.info.slice;
  Columns columns = slice ? slice->keys : Columns{};
  const auto add = [&](std::string name, Value value) {
    add_once(columns, {std::move(name), std::move(value)}, &Columns::value_type::first);
  };
  // A tag may have the name of a figure.
  for (auto& [name, value] : columns) {
    const bool taken = contains(
        " label requests failed cancelled verdict warnings cost_usd unfinished ", " " + name + " ");
    if (taken) name.insert(0, "by_");
  }
  add("label", label);
  add("run", slice ? join(slice->runs, " ") : summary.run.id);
  for (const auto& [name, value] : conditions.values()) {
    if (is_one_of(name, {"target", "model", "region", "simulated", "concurrency", "rate",
                         "input_tokens", "output_tokens", "cache_mode", "budget"}))
      add(std::string(name), value);
  }
  add("verdict", result.judgement ? to_value(result.judgement->verdict) : Value{});
  add("requests", result.requests);
  add("failed", result.failed);
  add("cancelled", result.cancelled);
  add("duration_s", tidy(result.duration_s));
  add("requests_per_s", tidy(result.requests_per_s));
  add("output_tokens_per_s", tidy(result.output_tokens_per_s));
  add("goodput_per_s", tidy(result.goodput_per_s));
  add("cost_usd", tidy_usd(result.cost_usd()));
  ResultSummary::distributions(
      result, [&](std::string_view name, const Distribution& figures, auto /*figure*/) {
        const auto figure = [&](std::string_view part, std::optional<double> value) {
          add(fmt::format("{}_{}", name, part), figures.n > 0 ? tidy(value) : Value{});
        };
        add(fmt::format("{}_n", name), figures.n);
        figure("mean", figures.mean);
        for (const int percent : {5, 50, 95, 99})
          figure(fmt::format("p{}", percent), figures.at(percent).value);
        const int tail = name == "tps" ? 5 : 95;
        figure(fmt::format("p{}_low", tail), figures.at(tail).interval.low);
        figure(fmt::format("p{}_high", tail), figures.at(tail).interval.high);
      });
  add("error", result.failures.empty() ? Value{} : result.failures.front().message);
  add("warnings", join(map_to_vector(result.warnings, &Warning::code), " "));
  add("api", conditions.knows("api") ? conditions.api : Value{});
  add("unfinished", result.unfinished);
  add("stages_ms", stages_cell(result, &StageShare::mean_ms));
  add("tail_stages_ms", stages_cell(result, &StageShare::tail_ms));
  return columns;
}

std::string render_traces(const RunSummary& summary, const Style& style) {
  std::string out;
  std::string rough;
  for (const auto& [title, rows, alignment, note] : tables_of_traces(summary)) {
    out += (title.empty() ? "\n" : style.heading(title)) + table(style, rows, alignment);
    if (!note.empty()) out += style.paragraph(Color::dim, "  ", note);
    if (rough.empty()) rough = rough_tail_note(rows, style);
  }
  return out + rough + '\n' + render_headline(headline_of(summary), style);
}

std::string markdown_tables(const RunSummary& summary) {
  std::vector<TitledTable> tables;
  if (summary.has_traces()) {
    tables = tables_of_traces(summary);
  } else if (!summary.results.empty()) {
    tables.push_back(
        {.rows = with_one_header(overview_rows(summary)), .alignment = overview_alignment});
    if (summary.results.size() == 1 && summary.results.front().stages)
      tables.push_back({.rows = stage_rows(summary.results.front()), .alignment = stage_alignment});
  }
  std::string out;
  for (const auto& [title, rows, alignment, note] : tables) {
    if (!title.empty()) out += fmt::format("\n#### {}\n", title);
    out += '\n' + markdown_table(rows, alignment);
    for (const std::string& text : {note, rough_tail_note(rows, {})}) {
      if (!text.empty()) out += '\n' + markdown_text(trim(text)) + '\n';
    }
  }
  return out;
}

}  // namespace

std::string render_selection(const RunSummary& summary, const Style& style) {
  std::string out = render_facts(shared_facts(summary), style);
  if (summary.has_traces()) return out + render_traces(summary, style);
  const bool alone = summary.results.size() == 1;
  if (alone) out += render_findings(summary.results.front(), style);
  if (summary.results.size() > 1) out += '\n' + render_overview(summary, style);
  const Headline headline = headline_of(summary);
  const bool said = (alone && summary.results.front().succeeded > 0) || headline.word == "MEASURED";
  return said && !summary.has_gaps() ? out : out + '\n' + render_headline(headline, style);
}

std::string markdown_table(const std::vector<Row>& rows, std::string_view alignment) {
  std::string out;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < alignment.size(); ++i) {
      const Cell cell = i < row.size() ? row[i] : Cell{};
      out += fmt::format("| {0}{1}{0} ", cell.color == Color::red ? "**" : "",
                         markdown_text(cell.text));
    }
    out += "|\n";
    if (&row != rows.data()) continue;
    for (const char side : alignment) out += side == 'r' ? "|--:" : "|---";
    out += "|\n";
  }
  return out;
}

std::string markdown_warnings(const std::vector<Warning>& warnings) {
  std::string out;
  for (const Warning& warning : warnings)
    out += "\n> **Warning:** " + markdown_text(warning.message) + "\n";
  return out;
}

std::string render_markdown(const RunSummary& summary) {
  const Headline headline = headline_of(summary);
  std::string out = fmt::format("### Latency: {}\n\n**{}** {}\n\n", lower(headline.word),
                                headline.word, markdown_text(join(headline.sentences, " ")));
  for (const auto& [label, text] : shared_facts(summary))
    out += fmt::format("- {}: {}\n", label, markdown_text(text));
  return out + markdown_tables(summary) + markdown_warnings(warnings_of(summary));
}

std::string render_csv(const RunSummary& summary) {
  const std::vector<std::string> labels = labels_of(summary);
  ResultSummary blank{.info = {.slice = Slice{}}};
  if (summary.selection) {
    for (const std::string& name : summary.selection->by)
      blank.info.slice->keys.emplace_back(name, Value{});
  }
  std::string out;
  for (const auto& [name, value] : columns_of(blank, "", summary)) append_cell(out, name);
  out.back() = '\n';
  for (std::size_t i = 0; i < labels.size(); ++i) {
    for (const auto& [name, value] : columns_of(summary.results[i], labels[i], summary))
      append_cell(out, value);
    out.back() = '\n';
  }
  return out;
}

}  // namespace tokenpace::results
