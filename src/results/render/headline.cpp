#include "results/render/headline.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/lists.h"
#include "base/text.h"
#include "base/units.h"
#include "model/source.h"
#include "model/technique.h"
#include "model/warning_code.h"
#include "results/render/labels.h"
#include "results/render/overview.h"
#include "results/render/shortfall.h"
#include "results/render/task_report.h"
#include "results/render/terminal.h"
#include "results/render/wording.h"
#include "results/summary/budget_split.h"
#include "results/summary/capacity.h"
#include "results/summary/diagnosis.h"
#include "results/summary/differences.h"

namespace tokenpace::results {
namespace {

const char* noun_for(const RunSummary& summary) {
  if (made_by(summary.run, Source::serve) && !summary.selection)
    return summary.results.front().info.slice ? "route" : "result";
  return summary.selection && !summary.selection->by.empty() ? "group" : "result";
}

const Distribution& wait_of(const ResultSummary& result) {
  return result.ttfo_ms.n > 0 ? result.ttfo_ms : result.ttft_ms;
}

Headline of_figures(const RunSummary& summary) {
  const std::vector<std::string> labels = labels_of(summary);
  std::vector<std::size_t> measured;
  std::int64_t failed = 0;
  std::int64_t requests = 0;
  for (std::size_t i = 0; const ResultSummary& result : summary.results) {
    if (wait_of(result).n > 0) measured.push_back(i);
    failed += result.failed;
    requests += result.requests;
    ++i;
  }
  const auto median = [&](std::size_t i) { return wait_of(summary.results[i]).median(); };
  Headline headline{.word = "MEASURED"};
  if (measured.size() == 1) {
    const ResultSummary& only = summary.results[measured.front()];
    const Percentile& p95 = wait_of(only).at(95);
    headline.sentences.push_back(fmt::format(
        "{} gave its {} after a median of {}{}.", subject_of(only.info),
        lower(metric_title(only.ttfo_ms.n > 0 ? Metric::ttfo : Metric::ttft, only.info.conditions)),
        format_ms(wait_of(only).median()),
        p95.interval.high
            ? fmt::format(", and within {} for 95% of replies", format_ms(p95.value))
            : fmt::format(", over {}", count_of(only.succeeded,
                                                "successful " + noun_of(only.info.conditions)))));
  } else if (!measured.empty()) {
    const bool sounds = std::ranges::all_of(measured, [&](std::size_t i) {
      return first_output_is_sound(summary.results[i].info.conditions);
    });
    const auto [quickest, slowest] = std::ranges::minmax(measured, {}, median);
    headline.sentences.push_back(
        fmt::format("The median wait for a {} runs from {} ({}) to {} ({}).",
                    sounds ? "first sound" : "first output", format_ms(median(quickest)),
                    labels[quickest], format_ms(median(slowest)), labels[slowest]));
  }
  if (failed > 0)
    headline.sentences.push_back(
        fmt::format("{} of {} failed.", format_count(failed), count_of(requests, "request")));
  if (labels.size() > 1) append_all(headline.sentences, unjudged_faults(summary));
  if (!summary.results.front().chosen_by_outcome) {
    headline.sentences.emplace_back(
        "There is no verdict without a budget: add one, such as --budget chat.");
  }
  return headline;
}

std::string why_it_failed(const ResultSummary& result, const std::string& label) {
  const std::string shortfall = shortfall_of(result);
  return fmt::format("{} {}{} {}", result.info.conditions.capacity_role ? "At" : "For", label,
                     shortfall.empty() ? ":" : ",",
                     shortfall.empty() ? verdict_sentence(result) : shortfall + ".");
}

// The first result to fail on each clause.
std::vector<std::string> failures_by_clause(const RunSummary& summary) {
  constexpr std::size_t most = 3;
  const std::vector<std::string> labels = labels_of(summary);
  std::vector<Clause> told;
  std::vector<std::string> sentences;
  for (std::size_t i = 0; i < labels.size() && told.size() < most; ++i) {
    const std::optional<Judgement>& judgement = summary.results[i].judgement;
    if (!judgement || judgement->verdict != Verdict::fail) continue;
    const Clause& clause = judgement->clauses[judgement->deciding].clause;
    if (std::ranges::count(told, clause) > 0) continue;
    told.push_back(clause);
    sentences.push_back(why_it_failed(summary.results[i], labels[i]));
  }
  return sentences;
}

// What a search found, and why the next load failed.
std::vector<std::string> sentences_on(const Capacity& capacity, const RunSummary& summary) {
  std::vector<std::string> sentences{capacity_sentence(capacity, summary)};
  const Bracket& found = capacity.as_budgeted;
  const auto bound = std::ranges::find_if(found.points, [&](const CapacityPoint& point) {
    return point.verdict == Verdict::fail && point.load == found.failed;
  });
  if (bound != found.points.end()) {
    sentences.push_back(
        why_it_failed(summary.results[bound->result], labels_of(summary)[bound->result]));
  }
  return sentences;
}

// The labels of a run's results, by their verdicts.
struct ByVerdict {
  std::array<std::vector<std::string>, 3> with;
  std::vector<std::string> unjudged;
  const ResultSummary* worst = nullptr;
  std::int64_t count = 0;
};

ByVerdict by_verdict(const RunSummary& summary) {
  const std::vector<std::string> labels = labels_of(summary);
  ByVerdict found;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const ResultSummary& result = summary.results[i];
    const Conditions& conditions = result.info.conditions;
    found.count += result.chosen_by_outcome ? 1 : 0;
    const bool refused = result.over_own_limit > 0 && result.succeeded == 0;
    if (!result.judgement && (is_a_subrequest(conditions) || conditions.budget || refused))
      continue;
    ++found.count;
    if (!result.judgement && !result.bars_a_pass()) found.unjudged.push_back(labels[i]);
    if (!result.judgement) continue;
    found.with.at(static_cast<std::size_t>(result.judgement->verdict)).push_back(labels[i]);
    if (found.worst == nullptr || result.judgement->verdict > found.worst->judgement->verdict)
      found.worst = &result;
  }
  return found;
}

Headline of_verdicts(const RunSummary& summary, Verdict verdict) {
  Headline headline{verdict_word(verdict), verdict_color(verdict)};
  const ByVerdict sorted = by_verdict(summary);
  const ResultSummary* example = sorted.worst;
  const std::int64_t count = sorted.count;
  const auto& [passed, undecided, failed] = sorted.with;
  if (example == nullptr) {
    headline.sentences = map_to_vector(summary.unanswered, &Warning::message);
    return headline;
  }
  if (count == 1) {
    headline.sentences.push_back(verdict_sentence(*example));
    if (!shortfall_of(*example).empty()) headline.sentences.push_back(reason_of(*example));
    return headline;
  }

  const std::string all = count_of(count, noun_for(summary));
  const bool one_budget = std::ranges::all_of(summary.results, [&](const ResultSummary& result) {
    return !result.judgement || result.info.conditions.budget == example->info.conditions.budget;
  });
  const auto say = [&](const std::vector<std::string>& names, std::string_view one,
                       std::string_view several) {
    if (names.empty()) return;
    const std::string budget = one_budget
                                   ? "the budget " + example->info.conditions.budget.value_or("")
                                   : (names.size() == 1 ? "its budget" : "their budgets");
    headline.sentences.push_back(
        std::ssize(names) == count
            ? fmt::format(
                  "{} {} {}.",
                  names.size() == 2 ? fmt::format("Both {}s", noun_for(summary)) : "All " + all,
                  several, budget)
            : fmt::format("{} of {} {} {}: {}.", format_count(std::ssize(names)), all,
                          names.size() == 1 ? one : several, budget, few_of(names, "; ")));
  };
  if (const std::string shortfall = shortfall_of(*example);
      failed.size() == 1 && !shortfall.empty()) {
    say({fmt::format("for {}, {}", failed.front(), shortfall)}, "misses", "miss");
  } else {
    say(failed, "misses", "miss");
    append_all(headline.sentences, failures_by_clause(summary));
  }
  append_all(headline.sentences, unjudged_faults(summary));
  say(undecided, "is undecided on", "are undecided on");
  say(passed, "meets", "meet");
  if (!sorted.unjudged.empty()) {
    headline.sentences.push_back(
        fmt::format("There is no budget for {}.", few_of(sorted.unjudged, "; ")));
  }
  return headline;
}

std::string period_of(const RunSummary& summary) {
  WallTime from = WallTime::max();
  WallTime to = WallTime::min();
  for (const ResultSummary& result : summary.results) {
    if (result.requests == 0) continue;
    from = std::min(from, result.charts.from);
    to = std::max(to, result.charts.to);
  }
  if (from > to) return {};
  const std::string first = format_minute(from);
  const std::string last = format_minute(to);
  if (first == last) return first + " UTC";
  return fmt::format("{} to {} UTC", first,
                     last.substr(last.starts_with(first.substr(0, 10)) ? 11 : 0));
}

Headline of_results(const RunSummary& summary) {
  if (summary.has_traces()) return headline_of_traces(summary);
  const auto& results = summary.results;
  if (std::ranges::all_of(results,
                          [](const ResultSummary& result) { return result.succeeded == 0; })) {
    const auto failing = std::ranges::find_if(
        results, [](const ResultSummary& result) { return result.failed > 0; });
    if (failing == results.end()) {
      const bool chosen =
          summary.selection && (!summary.selection->where.empty() || summary.selection->since ||
                                summary.selection->until);
      return {"NO DATA",
              Color::yellow,
              {chosen && results.empty() ? "No request matches."
                                         : "No request was measured to its end."}};
    }
    const Failure& failure = failing->failures.front();
    return {"ALL FAILED",
            Color::red,
            {fmt::format("No request succeeded: {}.", without_full_stop(failure.message)),
             remedy_for(failure, failing->info.conditions)}};
  }
  const std::optional<Verdict> verdict = summary.verdict();
  if (!verdict) return of_figures(summary);
  std::vector<std::string> searches;
  for (const Capacity& capacity : capacities_in(results))
    append_all(searches, sentences_on(capacity, summary));
  if (searches.empty()) return of_verdicts(summary, *verdict);
  return {verdict == Verdict::pass ? "CAPACITY" : verdict_word(*verdict), verdict_color(*verdict),
          searches};
}

}  // namespace

std::vector<std::string> unjudged_faults(const RunSummary& summary) {
  constexpr std::size_t most = 3;
  const std::vector<std::string> labels = labels_of(summary);
  std::vector<std::string> sentences;
  std::vector<std::string> others;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const ResultSummary& result = summary.results[i];
    if (!result.bars_a_pass()) continue;
    const std::string noun = noun_of(result.info.conditions);
    if (sentences.size() == most) {
      others.push_back(labels[i]);
    } else if (result.info.slice && std::ranges::count(result.info.slice->mixed, "budget") > 0) {
      sentences.push_back(fmt::format(
          "There is no verdict for {}, whose requests had different budgets.", labels[i]));
    } else {
      sentences.push_back(fmt::format(
          "{} failed for {}, which has no budget: {}.",
          result.failed == result.requests ? "Every " + noun
                                           : fmt::format("{} of {}", format_count(result.failed),
                                                         count_of(result.requests, noun)),
          labels[i], without_full_stop(result.failures.front().message)));
    }
  }
  if (!others.empty()) sentences.push_back(fmt::format("See also {}.", few_of(others, "; ")));
  return sentences;
}

Headline headline_of(const RunSummary& summary) {
  Headline headline = of_results(summary);
  std::vector<std::string>& sentences = headline.sentences;
  for (const ResultSummary& result : summary.results) {
    const Warning* unrun = find_warning(result.info.notes, WarningCode::points_not_run);
    if (unrun == nullptr || std::ranges::count(sentences, unrun->message) > 0) continue;
    const bool is_the_reason = summary.verdict() == Verdict::undecided;
    sentences.insert(is_the_reason ? sentences.begin() : sentences.end(), unrun->message);
  }
  return headline;
}

std::string render_headline(const Headline& headline, const Style& style) {
  return style.paragraph(headline.color, headline.word + "  ", join(headline.sentences, " "));
}

std::string render_facts(const std::vector<Fact>& facts, const Style& style) {
  std::size_t width = 10;
  for (const Fact& fact : facts) width = std::max(width, fact.label.size() + 1);
  std::string out;
  for (const auto& [label, text] : facts) {
    if (!text.empty())
      out += style.paragraph(Color::dim, fmt::format("  {:<{}}", label, width), text);
  }
  return out;
}

std::vector<Fact> facts_of(const ResultInfo& info) {
  const Conditions& conditions = info.conditions;
  std::vector<Fact> facts;
  if (conditions.knows("target")) {
    const bool named = conditions.model && conditions.model != conditions.target;
    const bool kind = is_traced(conditions) && holds_tasks(conditions);
    facts.push_back({kind ? "Kind" : "Target", conditions.target +
                                                   (named ? ", model " + *conditions.model : "") +
                                                   (conditions.simulated ? " (simulated)" : "")});
  }
  if (conditions.stages) facts.push_back({"Stages", *conditions.stages});
  std::vector<std::string> mixed;
  if (info.slice) {
    std::ranges::copy_if(info.slice->mixed, std::back_inserter(mixed), [](const std::string& name) {
      return is_of_the_workload(name) || name == "target" || name == "imported" ||
             name == "every_ms";
    });
  }
  if (is_traced(conditions)) {
    facts.push_back({"From", "the application's traces"});
  } else if (mixed.empty() || conditions.route) {
    facts.push_back({"Requests", describe_requests(conditions)});
    facts.push_back({"Load", describe_load(conditions)});
  } else {
    facts.push_back({"Requests", "pooled from results that differ in " + join(mixed, ", ") +
                                     (conditions.simulated ? "; simulated ones among them" : "")});
  }
  if (conditions.budget)
    facts.push_back({"Budget", describe_budget(*conditions.budget, conditions)});
  return facts;
}

std::vector<Fact> facts_of(const RunSummary& summary) {
  const RunSummary::Selection plain{.runs = {summary.run}};
  const RunSummary::Selection& selection = summary.selection ? *summary.selection : plain;
  std::vector<Fact> facts;
  std::vector<std::string> ids;
  for (const Run& run : selection.runs) {
    if (!run.id.empty()) ids.push_back(fmt::format("{} ({})", run.id, run.source));
  }
  if (!ids.empty()) facts.push_back({ids.size() == 1 ? "Run" : "Runs", few_of(ids)});
  if (const std::string period = period_of(summary); !period.empty())
    facts.push_back({"Period", period});

  std::vector<std::string> tags;
  for (const auto& [key, value] : summary.run.tags)
    tags.push_back(fmt::format("{}={}", key, value));
  if (ids.size() == 1 && !tags.empty()) facts.push_back({"Tags", join(tags, ", ")});
  std::vector<std::string> only = selection.where;
  if (selection.since) only.push_back("since " + format_minute(*selection.since) + " UTC");
  if (selection.until) only.push_back("before " + format_minute(*selection.until) + " UTC");
  if (!only.empty()) facts.push_back({"Only", join(only, ", ")});
  const bool by_time = std::ranges::any_of(selection.by, [](const std::string& name) {
    return name == "hour" || name == "weekday" || name == "day";
  });
  const char* zone = selection.local_time ? " (local time)" : " (UTC)";
  if (!selection.by.empty())
    facts.push_back({"By", join(selection.by, ", ") + (by_time ? zone : "")});
  if (summary.budget && summary.has_traces()) facts.push_back({"Budget", *summary.budget});
  return facts;
}

std::vector<Warning> warnings_of(const RunSummary& summary) {
  struct Kind {
    Warning first;
    std::vector<std::size_t> results;
    bool alike = true;
  };
  std::vector<Kind> kinds;
  for (std::size_t i = 0; i < summary.results.size(); ++i) {
    const ResultSummary& result = summary.results[i];
    // Too much load is what a search goes looking for.
    const bool overshot = result.info.conditions.capacity_role && result.judgement &&
                          result.judgement->verdict == Verdict::fail;
    for (const Warning& warning : result.warnings) {
      if (has_code(warning, WarningCode::points_not_run)) continue;  // the headline says it
      if (result.too_few && summary.results.size() > 1 &&
          has_code(warning, WarningCode::few_samples))
        continue;  // so does this
      if (overshot && has_code(warning, WarningCode::few_samples, WarningCode::bursty,
                               WarningCode::growing_backlog, WarningCode::load_not_reached))
        continue;
      const auto same = std::ranges::find_if(kinds, [&](const Kind& kind) {
        return kind.first.code == warning.code && (kind.results.back() != i) &&
               (kind.first == warning ||
                std::ranges::count(result.warnings, warning.code, &Warning::code) == 1);
      });
      Kind& kind = same == kinds.end() ? kinds.emplace_back(Kind{warning}) : *same;
      kind.results.push_back(i);
      kind.alike = kind.alike && kind.first == warning;
    }
  }
  const std::vector<std::string> labels = labels_of(summary);
  std::vector<Warning> warnings;
  if (summary.selection) warnings = summary.selection->warnings;
  if (!summary.has_traces()) append_all(warnings, summary.unanswered);  // or the headline has them
  for (const auto& [warning, results, alike] : kinds) {
    const std::string others =
        count_of(std::ssize(results) - 1, std::string("other ") + noun_for(summary));
    const std::string& first = labels[results.front()];
    std::string message = fmt::format("({}) {}", first, warning.message);
    if (!alike) {
      message += fmt::format(" Likewise, with other figures, in {}.", others);
    } else if (results.size() == labels.size()) {
      message = warning.message;
    } else if (results.size() > 1) {
      message = fmt::format("({}, and {}) {}", first, others, warning.message);
    }
    warnings.push_back({warning.code, std::move(message)});
  }
  return warnings;
}

}  // namespace tokenpace::results
