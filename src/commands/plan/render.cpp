#include "commands/plan/render.h"

#include <fmt/format.h>

#include <cmath>

#include "base/lists.h"
#include "base/units.h"
#include "model/price.h"

namespace tokenpace::plan {
namespace {

using results::Cell;
using results::Color;
using results::Verdict;

std::string changes_text(const std::vector<Change>& with) {
  return join(map_to_vector(with, [](Change each) { return std::string(name_of(each)); }), " + ");
}

std::string replicas_text(const Needed& needed) {
  if (!needed.low) return "more than any number of replicas";
  if (!needed.replicas) {
    return needed.high ? fmt::format("from {} to {} replicas", *needed.low, *needed.high)
                       : "at least " + count_of(*needed.low, "replica");
  }
  const std::string likely = count_of(*needed.replicas, "replica");
  if (needed.high == needed.replicas)
    return likely +
           (needed.low < needed.replicas ? fmt::format(", though {} might do", *needed.low) : "");
  return likely + (needed.high ? fmt::format(" most likely, and {} to be sure", *needed.high)
                               : " most likely, but no number is sure to do");
}

std::string traffic_text(double scale) {
  return scale == 1 ? "This traffic" : fmt::format("{:g} times this traffic", scale);
}

std::string range_text(const stats::Interval& interval) {
  if (!interval.low) return interval.high ? "at most " + format_ms(*interval.high) : "not known";
  return interval.high
             ? fmt::format("{} to {}", format_ms(*interval.low), format_ms(*interval.high))
             : "at least " + format_ms(*interval.low);
}

std::string figure_text(const Forecast& forecast, const results::Distribution& figures,
                        int percent) {
  if (figures.n == 0) return "–";
  if (forecast.overloaded) return "grows without end";
  const results::Percentile& own = figures.at(percent);
  return forecast.vague ? range_text(own.interval)
                        : fmt::format("{} ({})", format_ms(own.value), range_text(own.interval));
}

std::string first_sentence(const Plan& plan) {
  const Forecast& first = plan.first();
  const std::string where = "On " + count_of(plan.replicas, "replica");
  if (first.overloaded) return where + ", its queue would grow without end.";
  return fmt::format("{}, p95 would be {} for the first token, and {} for the whole reply.", where,
                     figure_text(first, first.ttft_ms, 95), figure_text(first, first.total_ms, 95));
}

// Rounded down, so that it promises no more than was found.
std::string format_headroom(double scale) {
  const double step = std::min(std::pow(10, std::floor(std::log10(scale)) - 1), 1.0);
  return fmt::format("{:g}", step * std::floor((scale / step) + 1e-9));
}

std::string headroom_sentence(const Plan& plan) {
  const TargetPlan& own = plan.targets.front();
  const std::string subject =
      plan.replicas == 1 ? "Today's replica" : fmt::format("Today's {} replicas", plan.replicas);
  if (!own.headroom)
    return subject + " would miss the budget even at a sixteenth of the recorded traffic.";
  return fmt::format("{} can most likely take {} {} times the recorded traffic.", subject,
                     own.headroom_is_a_bound ? "at least" : "about",
                     format_headroom(*own.headroom));
}

Cell verdict_cell(const std::optional<Verdict>& verdict) {
  if (!verdict) return {};
  if (*verdict == Verdict::undecided) return {"undecided", Color::yellow};
  return *verdict == Verdict::pass ? Cell{"fits", Color::green} : Cell{"misses", Color::red};
}

std::string scenario_table(const TargetPlan& target, const results::Style& style) {
  const bool priced = target.model->usd_per_token.has_value();
  std::vector<results::Row> rows{results::header_row(
      {"Replicas", "With", "First token, p95", "Whole reply, p95", priced ? "Per 1,000" : "", ""})};
  for (const Forecast& each : target.forecasts) {
    rows.push_back({{format_count(each.scenario.replicas)},
                    {changes_text(each.scenario.with)},
                    {figure_text(each, each.ttft_ms, 95)},
                    {figure_text(each, each.total_ms, 95)},
                    {each.usd_per_request ? format_usd(1e3 * *each.usd_per_request) : ""},
                    verdict_cell(each.verdict)});
  }
  return table(style, rows, "rlllrl");
}

std::string check_table(const TargetPlan& target, const results::Style& style) {
  const auto pair = [](const results::Distribution& real, const results::Distribution& made,
                       int percent) {
    return Cell{fmt::format("{} / {}", format_ms(real.at(percent).value),
                            made.n > 0 ? format_ms(made.at(percent).value) : "–")};
  };
  std::vector<results::Row> rows{
      results::header_row({"Load", "Requests", "First token, p95", "Whole reply, median", ""})};
  for (const Reproduction& each : target.reproductions) {
    rows.push_back({{printable(each.load)},
                    {format_count(each.requests)},
                    pair(each.ttft_ms, each.forecast.ttft_ms, 95),
                    pair(each.total_ms, each.forecast.total_ms, 50),
                    each.is_close() ? Cell{} : Cell{"far off", Color::yellow}});
  }
  return table(style, rows, "lrrrl");
}

}  // namespace

results::Headline headline_of(const Plan& plan) {
  const TargetPlan& own = plan.targets.front();
  if (!own.trusted) return {"CANNOT TELL", Color::yellow, {plan.limits.front()}};
  const std::string traffic = traffic_text(plan.question.scale);
  if (own.sizings.empty()) {
    return {plan.can_tell() ? "FORECAST" : "CANNOT TELL",
            plan.can_tell() ? Color::bold : Color::yellow,
            {traffic + " was played on a model of its server.", first_sentence(plan),
             "Give --budget to learn how many replicas it needs."}};
  }
  results::Headline headline{"UNDECIDED", Color::yellow};
  if (plan.first().verdict == Verdict::pass) headline = {"FITS", Color::green};
  if (plan.first().verdict == Verdict::fail) headline = {"DOES NOT FIT", Color::red};
  const Needed& needed = own.sizings.front().needed;
  headline.sentences = {needed.low ? fmt::format("{} needs {}.", traffic, replicas_text(needed))
                                   : "No number of replicas meets this budget: too many requests "
                                     "miss it with no load at all.",
                        first_sentence(plan)};
  if (needed.low) headline.sentences.push_back(headroom_sentence(plan));
  for (const TargetPlan& target : plan.targets) {
    for (const auto& [with, its] : target.sizings) {
      if ((&target == &own && with.empty()) || its.unknown) continue;
      const std::string how =
          (&target == &own ? "With " : "On " + target.target + (with.empty() ? "" : " with ")) +
          changes_text(with);
      headline.sentences.push_back(its.low
                                       ? fmt::format("{}, it needs {}.", how, replicas_text(its))
                                       : how + ", no number of replicas meets it.");
    }
  }
  return headline;
}

std::vector<results::Fact> facts_of(const Plan& plan) {
  const Conditions& conditions = plan.conditions;
  const TargetPlan& own = plan.targets.front();
  const std::string part = plan.played < plan.requests
                               ? fmt::format("the busiest {} of ", format_count(plan.played))
                               : "";
  return {{"Target",
           fmt::format("{}{}, {}{}", own.target,
                       conditions.route ? " on route " + *conditions.route : "",
                       count_of(plan.replicas, "replica"), own.simulated ? " (simulated)" : "")},
          {"Traffic",
           fmt::format("{}{}, {} a second for {} from {}{}", part,
                       count_of(plan.requests, "request"), format_number(plan.per_second),
                       format_duration(std::chrono::ceil<std::chrono::seconds>(plan.lasted)),
                       format_time(plan.began_at).substr(0, 19) + "Z",
                       plan.users ? fmt::format("; sent by {}, each waiting for its last reply",
                                                count_of(*plan.users, "client"))
                                  : "")},
          {"Budget", plan.question.budget.value_or("")}};
}

std::vector<results::Fact> facts_of(const ServerModel& model) {
  const auto token_ms = [&](std::int64_t running) {
    return format_ms(model.token_ms_with(running));
  };
  const std::int64_t most = model.slots.value_or(model.most_at_once);
  const double prefill_ms =
      model.prefill_ms_per_prompt +
      (model.usual_prompt *
       (model.prefill_ms + (model.usual_prompt / 2 * model.prefill_ms_per_context)));
  std::string cache = model.cache_tokens > 0 ? "held all that was shared" : "none was seen";
  if (model.cache_tokens > 0 && std::isfinite(model.cache_tokens))
    cache = fmt::format("about {} tokens", format_count(std::llround(model.cache_tokens)));
  const std::string memory = model.memory_tokens
                                 ? fmt::format(", with memory for about {} tokens",
                                               format_count(std::llround(*model.memory_tokens)))
                                 : "";
  return {{"Fixed delay", model.knows_prefill
                              ? format_ms(model.fixed_ms)
                              : "counted as prefill, since the prompts were alike in length"},
          {"Prefill",
           fmt::format(
               "{} for {} tokens{}", format_ms(prefill_ms),
               format_count(std::llround(model.usual_prompt)),
               model.prefill == Prefill::side_by_side ? "" : ", during which other prompts wait")},
          {"Each token",
           fmt::format("{} alone{}", token_ms(1),
                       most > 1 ? fmt::format(", {} with {} at once", token_ms(most), most) : "")},
          {"Slots", model.slots ? format_count(*model.slots) + memory
                                : "at least " + format_count(model.most_at_once)},
          {"Prefix cache", model.knows_cache ? cache : "not known"}};
}

std::string render_plan(const Plan& plan, const results::Style& style) {
  const auto [word, color, sentences] = headline_of(plan);
  std::string text;
  for (const std::string& sentence : sentences)
    text += style.paragraph(color, text.empty() ? word + "  " : std::string(word.size() + 2, ' '),
                            sentence);
  text += '\n' + render_facts(facts_of(plan), style);
  for (const TargetPlan& target : plan.targets) {
    if (!target.model) continue;
    const std::string name = printable(target.target);
    if (target.trusted) {
      text += style.heading(fmt::format("{} on {}", traffic_text(plan.question.scale), name)) +
              style.note("Forecasts, with 90% intervals.") + scenario_table(target, style);
    }
    text += style.heading("The model of one replica of " + name) +
            render_facts(facts_of(*target.model), style);
    text += style.heading("How well it reproduces what was measured") +
            style.note("Each figure is measured / modelled.") + check_table(target, style);
  }
  const std::span limits = std::span(plan.limits).subspan(plan.targets.front().trusted ? 0 : 1);
  if (!limits.empty()) text += style.heading("What the data cannot tell");
  for (const std::string& limit : limits) text += style.paragraph(Color::plain, "  - ", limit);
  return text;
}

}  // namespace tokenpace::plan
