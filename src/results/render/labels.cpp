#include "results/render/labels.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "base/units.h"
#include "model/api.h"
#include "model/warning_code.h"
#include "results/summary/budget_split.h"

namespace tokenpace::results {
namespace {

std::string length_text(std::optional<std::int64_t> tokens,
                        const std::optional<std::string>& spread, const char* way) {
  return spread || tokens ? spread.value_or(format_count(tokens.value_or(0))) + way : "";
}

std::string input_text(const Conditions& conditions) {
  std::vector<std::string> parts{
      length_text(conditions.input_tokens, conditions.input_lengths, " in"),
      conditions.batch_size ? "batch of " + format_count(*conditions.batch_size) : "",
      conditions.images ? count_of(*conditions.images, "image") : ""};
  std::erase(parts, "");
  return join(parts, ", ");
}

std::string role_text(const Conditions& conditions) {
  if (conditions.purpose == Purpose::unloaded) return "no other load";
  if (conditions.purpose) {
    std::string name(name_of(*conditions.purpose));
    std::ranges::replace(name, '_', ' ');
    return name;
  }
  const auto role = conditions.capacity_role.value_or(CapacityRole::search);
  return std::array{"", "again", "at p99", "at p99, again"}.at(static_cast<std::size_t>(role));
}

// What distinguishes the results of one route and target.
std::string call_text(const Conditions& conditions) {
  if (!conditions.route || conditions.target == no_target || holds_tasks(conditions)) return "";
  std::vector<std::string> parts;
  if (conditions.route == "default" && conditions.model && conditions.model != conditions.target)
    parts.push_back(*conditions.model);
  if (conditions.api != name_of(Api::openai_chat)) parts.push_back(conditions.api);
  if (!conditions.stream && conditions.generates()) parts.emplace_back("not streamed");
  return join(parts, ", ");
}

std::string rate_text(const Conditions& conditions) {
  if (conditions.trace && conditions.capacity_role)
    return fmt::format("{:g}× speed", conditions.speed.value_or(1));
  return conditions.rate ? fmt::format("{:g} /s", *conditions.rate) : "";
}

std::array<std::string, trait::count> traits_of(const ResultInfo& info) {
  const Conditions& conditions = info.conditions;
  return {info.slice ? join(info.slice->runs, ", ") : "",
          conditions.route.value_or(""),
          conditions.target,
          call_text(conditions),
          conditions.route && conditions.budget && !is_traced(conditions)
              ? "budget " + *conditions.budget
              : "",
          rate_text(conditions),
          conditions.concurrency ? "concurrency " + format_count(*conditions.concurrency) : "",
          input_text(conditions),
          length_text(conditions.output_tokens, conditions.output_lengths, " out"),
          conditions.knows("cache_mode") ? conditions.cache_mode + " cache" : "",
          conditions.knows("connections") ? conditions.connections + " connections" : "",
          conditions.idle_ms ? "idle " + format_duration(from_ms(*conditions.idle_ms)) : "",
          role_text(conditions)};
}

}  // namespace

Traits varying_traits(std::span<const ResultSummary> results) {
  Traits varies;
  if (results.empty()) return varies;
  const auto first = traits_of(results.front().info);
  for (const ResultSummary& result : results) {
    const auto traits = traits_of(result.info);
    for (std::size_t i = 0; i < traits.size(); ++i)
      varies[i] = varies[i] || traits.at(i) != first.at(i);
  }
  // A route's own budget tells nothing that its name does not.
  std::map<std::optional<std::string>, std::optional<std::string>> budgets;
  varies[trait::budget] = std::ranges::any_of(results, [&](const ResultSummary& result) {
    const Conditions& own = result.info.conditions;
    return own.route && !is_traced(own) &&
           budgets.try_emplace(own.route, own.budget).first->second != own.budget;
  });
  const Conditions& conditions = results.front().info.conditions;
  if (conditions.capacity_role)
    varies.set(conditions.open_loop() ? trait::rate : trait::concurrency);
  return varies;
}

std::string label_of(const ResultInfo& info, const Traits& shown) {
  if (info.slice && !info.slice->label.empty()) return info.slice->label;
  const auto traits = traits_of(info);
  std::vector<std::string> parts;
  // A phase of an experiment is named by its purpose, and a load step by its load too.
  const std::optional<Purpose>& purpose = info.conditions.purpose;
  for (std::size_t i = 0; i < traits.size(); ++i) {
    const bool tells = !purpose || i <= trait::target || i == trait::role ||
                       (i == trait::concurrency && purpose == Purpose::step) ||
                       (i == trait::input && purpose == Purpose::lengths);
    if (shown[i] && tells && !traits.at(i).empty()) parts.push_back(traits.at(i));
  }
  return parts.empty() ? info.conditions.target : join(parts, ", ");
}

std::vector<std::string> labels_of(const RunSummary& summary) {
  const Traits varies = varying_traits(summary.results);
  std::vector<std::string> labels;
  labels.reserve(summary.results.size());
  std::map<std::string, int> times;
  for (const ResultSummary& result : summary.results) {
    std::string& label = labels.emplace_back(label_of(result.info, varies));
    if (const int time = ++times[label]; time > 1) label += fmt::format(" ({})", time);
  }
  return labels;
}

std::vector<std::string> labels_of(std::span<const Conditions> points) {
  RunSummary planned;
  for (const Conditions& point : points) planned.results.push_back({.info = {.conditions = point}});
  return labels_of(planned);
}

std::string few_of(std::vector<std::string> names, std::string_view separator) {
  constexpr std::ptrdiff_t most = 4;
  const std::ptrdiff_t more = std::ssize(names) - most;
  if (more <= 1) return join(names, separator);
  names.resize(most);
  return fmt::format("{} and {} more", join(names, separator), format_count(more));
}

std::optional<Warning> unrun_points_note(std::span<const std::string> labels, std::size_t done) {
  const std::span left = labels.subspan(done);
  if (left.empty()) return std::nullopt;
  return Warning{code_text(WarningCode::points_not_run),
                 fmt::format("{} of the sweep's {} never ran: {}.", format_count(std::ssize(left)),
                             count_of(std::ssize(labels), "measurement"),
                             few_of({left.begin(), left.end()}, "; "))};
}

bool is_sweep(const RunSummary& summary) {
  if (summary.results.empty()) return false;
  const ResultInfo& first = summary.results.front().info;
  return first.conditions.capacity_role || has_warning(first.notes, WarningCode::points_not_run) ||
         varying_traits(summary.results).reset(trait::target).any();
}

}  // namespace tokenpace::results
