#include "results/query/slicer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "model/technique.h"
#include "model/warning_code.h"
#include "results/query/pooling.h"
#include "results/summary/budget_split.h"
#include "results/summary/whole_run.h"

namespace tokenpace::results {
namespace {

// Would it pass with so many more failures?
bool passes_with(const ResultSummary& result, const Judgement& judgement, double failures) {
  constexpr double risk = 0.05;
  const auto looks = result.info.planned() ? stats::Looks::once : stats::Looks::repeated;
  return std::ranges::all_of(judgement.clauses, [&](const ClauseVerdict& judged) {
    return stats::shows_rate_below(
        {.trials = (static_cast<double>(judged.requests) + failures) / judged.cluster_size,
         .misses = (static_cast<double>(judged.misses + judged.untimed) + failures) /
                   judged.cluster_size},
        {judged.clause.allowed_miss_rate(), risk, looks});
  });
}

// What sets a group of tasks, or of traced calls, apart from others with its keys.
std::string class_of(const Conditions& conditions) {
  if (holds_tasks(conditions)) return noun_of(conditions) + "s";
  if (!is_traced(conditions)) return {};
  return conditions.generates() ? "model calls" : conditions.api;
}

// Unknown comes last, and a tag's 8 before its 16.
bool comes_before(const Value& a, const Value& b) {
  const auto rank = [](const Value& value) {
    const auto* text = std::get_if<std::string>(&value);
    return std::pair(is_unknown(value), text != nullptr ? parse_decimal(*text) : std::nullopt);
  };
  return rank(a) != rank(b) ? rank(a) < rank(b) : a < b;
}

}  // namespace

Slicer::Slicer(RunSummary::Selection selection, std::optional<std::string> budget,
               std::function<Duration(WallTime)> utc_offset, std::shared_ptr<TaskKinds> kinds)
    : selection_(std::move(selection)),
      budget_(std::move(budget)),
      vocabulary_{.utc_offset = std::move(utc_offset), .kinds = std::move(kinds)} {
  wants_tasks_ = budget_ && parse_budget(*budget_).limits_tasks();
  for (const Run& run : selection_.runs) {
    for (const auto& [key, value] : run.tags) vocabulary_.tags.insert(key);
  }
  vocabulary_.request_tags = selection_.request_tags;
  vocabulary_.tags.insert(selection_.request_tags.begin(), selection_.request_tags.end());
  const auto note_period = [&](const Dimension& dimension) {
    if (dimension.period > 0s && (period_ == 0s || dimension.period < period_))
      period_ = dimension.period;
  };
  for (const std::string& name : std::exchange(selection_.by, {})) {
    Dimension dimension = dimension_named(name, Use::by, vocabulary_);
    if (std::ranges::count(selection_.by, dimension.name) > 0) continue;
    selection_.by.push_back(dimension.name);
    note_period(by_.emplace_back(std::move(dimension)));
  }
  for (const std::string& text : selection_.where) {
    for (Filter& filter : parse_filters(text, vocabulary_))
      note_period(filters_.emplace_back(std::move(filter)).dimension);
  }
}

void Slicer::listen(Listener listener) {
  listener_ = std::move(listener);
  wants_tasks_ = true;
}

std::vector<std::string_view> Slicer::fields() const {
  std::vector<std::string_view> all = Observations::fields();
  if (wants_tasks_) all.emplace_back("task");
  for (const Dimension& dimension : by_)
    all.insert(all.end(), dimension.fields.begin(), dimension.fields.end());
  for (const Filter& filter : filters_)
    all.insert(all.end(), filter.dimension.fields.begin(), filter.dimension.fields.end());
  return all;
}

std::vector<std::string_view> Slicer::survey_fields() const {
  const auto quartile = std::ranges::find(by_, "quartile", &Dimension::name);
  if (quartile == by_.end()) return {};
  std::vector<std::string_view> all = quartile->fields;
  all.emplace_back("warmup");
  if (selection_.since || selection_.until) all.emplace_back("started_at");
  for (const Filter& filter : filters_)
    all.insert(all.end(), filter.dimension.fields.begin(), filter.dimension.fields.end());
  return all;
}

void Slicer::survey(const Record& record) {
  if (choose(record) == Choice::wanted) vocabulary_.quartiles->count(record);
}

void Slicer::end_survey() {
  vocabulary_.quartiles->settle();
  groups_.clear();
}

bool Slicer::begin(const Origin& origin) {
  end_origin();
  origin_ = origin;
  order_ = SendOrder(origin.info->conditions);
  ++origins_;
  ++stretches_;
  const auto is_route = [](const Dimension& dimension) { return dimension.name == "route"; };
  stray_subrequest_ = is_a_subrequest(origin.info->conditions) && !by_.empty() &&
                      std::ranges::none_of(by_, is_route) &&
                      std::ranges::none_of(filters_, [&](const Filter& filter) {
                        return is_route(filter.dimension) && filter.test == Filter::Test::is;
                      });
  const Record any;
  const bool wanted = std::ranges::all_of(filters_, [&](const Filter& filter) {
    return !filter.dimension.fields.empty() || filter.accepts(filter.dimension.value(origin, any));
  });
  key_ = by_.empty() ? Key{origins_} : Key(by_.size());
  for (std::size_t i = 0; i < by_.size(); ++i) {
    if (by_[i].fields.empty()) key_[i] = by_[i].value(origin, any);
  }
  if (const std::string own = class_of(origin.info->conditions); !own.empty())
    key_.emplace_back(own);
  // With nothing to choose by, a result that has no request is shown all the same.
  if (by_.empty() && filters_.empty() && !selection_.since && !selection_.until) group_for(any);
  return wanted;
}

void Slicer::end_origin() {
  for (auto& [key, group] : groups_) {
    if (group.origins.front().info == origin_.info) group.origin_requests = origin_requests_;
  }
  origin_requests_ = 0;
}

Slicer::Choice Slicer::choose(const Record& record) const {
  if (record.started_at < selection_.since ||
      (selection_.until && record.started_at >= selection_.until))
    return Choice::unwanted;
  Choice choice = Choice::wanted;
  for (const Filter& filter : filters_) {
    const Dimension& dimension = filter.dimension;
    if (dimension.fields.empty()) continue;
    const Value value = dimension.value(origin_, record);
    if (filter.accepts(value)) continue;
    // No task has a call's fields, however it went.
    const bool lacks_it = is_unknown(value) && !holds_tasks(origin_.info->conditions);
    const bool for_its_outcome =
        follows_the_outcome(dimension) && (lacks_it || contains(dimension.name, "status"));
    if (!for_its_outcome && !filter.cannot_yet_tell(origin_, record)) return Choice::unwanted;
    choice = Choice::unknown;
  }
  if (!stray_subrequest_) return choice;
  return choice == Choice::wanted ? Choice::subrequest : Choice::unwanted;
}

Slicer::Group& Slicer::group_at(const Key& key) {
  const auto [place, added] = groups_.try_emplace(key);
  Group& group = place->second;
  if (added) group.number = std::ssize(groups_);
  if (group.origins.empty() || group.origins.back().info != origin_.info)
    group.origins.push_back(origin_);
  return group;
}

void Slicer::append(Group& group, const Record& record, Place place) {
  group.observations.append(record, place);
  if (listener_ && holds_tasks(origin_.info->conditions)) listener_->on_task(group.number, record);
}

Slicer::Group& Slicer::group_for(const Record& record) {
  for (std::size_t i = 0; i < by_.size(); ++i) {
    if (!by_[i].fields.empty()) key_[i] = by_[i].value(origin_, record);
  }
  Group& group = group_at(key_);
  // A run's own results are all shown, however many a gateway's tenants have made.
  if (groups_.size() > most_slices && (!by_.empty() || selection_.runs.size() > 1)) {
    throw Error(fmt::format("that makes over {} groups.", format_count(most_slices)),
                "Group by fewer things or by coarser ones, or narrow it with --where or --since.");
  }
  return group;
}

void Slicer::add(const Record& record) {
  Place place = order_.place(record);
  origin_requests_ += record.warmup ? 0 : 1;
  if (const Choice choice = choose(record); choice != Choice::wanted) {
    const bool failed =
        record.status != Status::ok && record.status != Status::cancelled && !place.over_own_limit;
    failures_left_out_ += choice == Choice::unknown && failed && !record.warmup ? 1 : 0;
    if (choice == Choice::unknown && has_not_finished(record)) {
      ++unfinished_left_out_;
      if (listener_) listener_->on_unplaced();
    }
    subrequests_left_out_ += choice == Choice::subrequest ? 1 : 0;
    return;
  }
  // A slice's time is the sum of its periods, so 09:00 on two days is two hours and not a day.
  std::pair<std::int64_t, std::int64_t> stretch{place.round, 0};
  if (period_ > 0s) {
    const auto& offset = vocabulary_.utc_offset;
    const WallTime at = record.started_at + std::chrono::floor<std::chrono::seconds>(
                                                offset ? offset(record.started_at) : 0s);
    stretch.second = at.time_since_epoch() / std::chrono::floor<std::chrono::seconds>(period_);
  }
  stretches_ += std::exchange(stretch_, stretch) != stretch ? 1 : 0;
  place.round = stretches_;
  append(group_for(record), record, place);
  if (!wants_tasks_ || !record.task || !origin_.info->conditions.route ||
      is_traced(origin_.info->conditions))
    return;
  const std::pair call(record.id, &groups_.find(key_)->first);
  auto& first = first_calls_.try_emplace(*record.task, call).first->second;
  if (record.id < first.first) first = call;
}

void Slicer::add_tasks(const Run& run, ResultInfo info, const TaskLog& tasks) {
  end_origin();
  origin_ = {&run, &task_results_.emplace_back(std::move(info))};
  order_ = SendOrder(origin_.info->conditions);
  ++stretches_;
  const auto group_beside = [&](Key key) -> Group& {
    // Where there are no groups, they come before every other result.
    if (by_.empty()) key = {std::numeric_limits<std::int64_t>::min() + origins_};
    key.emplace_back(class_of(origin_.info->conditions));
    return group_at(key);
  };
  if (by_.empty()) group_beside({});
  tasks.for_each([&](const Record& task) {
    ++origin_requests_;
    Place place = order_.place(task);
    place.round = stretches_;
    if (const auto call = first_calls_.find(task.id); call != first_calls_.end())
      append(group_beside(*call->second.second), task, place);
  });
  first_calls_.clear();
}

ResultInfo Slicer::info_of(const Key& key, const Group& group, bool judged) const {
  ResultInfo info = pooled(group.origins, group.observations.requests() == group.origin_requests);
  const bool of_tasks = holds_tasks(group.origins.front().info->conditions);
  std::vector<std::string> labels;
  for (std::size_t i = 0; i < by_.size(); ++i) {
    const Dimension& dimension = by_[i];
    const bool as_text = dimension.text_is_value && !is_unknown(key[i]);
    info.slice->keys.emplace_back(dimension.name, as_text ? dimension.text(key[i]) : key[i]);
    // A task has no model, nor any other field of a call.
    if (!of_tasks || dimension.given || !is_unknown(key[i]))
      labels.push_back(dimension.label(key[i]));
  }
  if (!by_.empty() && key.size() > by_.size()) labels.push_back(std::get<std::string>(key.back()));
  info.slice->label = join(labels, ", ");
  if (!info.conditions.knows("target")) remove_warnings(info.notes, WarningCode::routed);
  // Whoever chooses requests by a condition asks about those, and not about the whole sweep.
  if (!filters_.empty()) remove_warnings(info.notes, WarningCode::points_not_run);
  // A capacity is reported only with all the loads tried, under the budget that chose them.
  info.conditions.capacity_role.reset();
  if (budget_ && judged && info.conditions.purpose != Purpose::eval) {
    info.conditions.budget = budget_;
    std::erase(info.slice->mixed, "budget");
  }
  return info;
}

bool Slicer::holds_failures_apart(const ResultSummary& result) const {
  if (holds_tasks(result.info.conditions)) return false;
  for (std::size_t i = 0; i < by_.size(); ++i) {
    if (follows_the_outcome(by_[i]) && is_unknown(result.info.slice->keys[i].second)) return true;
  }
  return false;
}

// A failure that lacks what the slices go by may belong to any, so each is charged its share.
void Slicer::withhold_optimistic_passes(std::vector<ResultSummary>& results) const {
  std::int64_t apart = 0;
  std::int64_t succeeded = 0;
  std::int64_t tasks = 0;
  for (const ResultSummary& result : results) {
    apart += holds_failures_apart(result) ? result.failed - result.over_own_limit : 0;
    succeeded += result.succeeded;
    tasks += holds_tasks(result.info.conditions) ? result.succeeded : 0;
  }
  std::vector<ResultSummary*> passed;
  bool optimistic = false;
  for (ResultSummary& result : results) {
    if (!result.judgement || result.judgement->verdict != Verdict::pass) continue;
    passed.push_back(&result);
    const auto share_of = [&](std::int64_t strays, std::int64_t all) {
      return static_cast<double>(strays * result.succeeded) / static_cast<double>(all);
    };
    double charged =
        share_of(failures_left_out_ + (holds_failures_apart(result) ? 0 : apart), succeeded);
    if (holds_tasks(result.info.conditions)) charged += share_of(unfinished_left_out_, tasks);
    optimistic = optimistic || (charged > 0 && !passes_with(result, *result.judgement, charged));
  }
  if (!optimistic) return;
  // All of them, or the remaining ones would be mistaken for the whole.
  for (ResultSummary* result : passed) {
    result->judgement.reset();
    result->chosen_by_outcome = true;
  }
}

void Slicer::warn(const std::vector<ResultSummary>& results) {
  std::vector<Warning>& warnings = selection_.warnings;
  if (std::ranges::any_of(results, [](const ResultSummary& result) {
        return result.chosen_by_outcome && result.info.conditions.budget;
      })) {
    warnings.push_back({"chosen_by_outcome",
                        "Requests that are filtered or grouped by their outcome get no verdict. To "
                        "get one, remove from --by and --where any time, rate or status, and "
                        "whatever a failed request lacks."});
  }
  if (failures_left_out_ > 0) {
    warnings.push_back(
        {"failures_left_out",
         fmt::format("--where left out {} for having failed, so these figures look better than the "
                     "whole. Leave out that condition to count them.",
                     count_of(failures_left_out_, "request"))});
  }
  if (unfinished_left_out_ > 0) {
    warnings.push_back(
        {"unfinished_left_out",
         fmt::format("--where left out {}, of which too little has come to test. They may be the "
                     "slow ones, so a pass must hold with them counted as misses.",
                     count_of(unfinished_left_out_, "unfinished task"))});
  }
  if (subrequests_left_out_ > 0) {
    warnings.push_back(
        {"own_calls_left_out",
         fmt::format("No group holds the gateway's {}, such as refinements, or their cost, since "
                     "they are no client's requests. To see them, add route to --by.",
                     count_of(subrequests_left_out_, "own call"))});
  }
  for (std::size_t i = 0; i < by_.size(); ++i) {
    std::int64_t failed = 0;
    for (const ResultSummary& result : results) {
      if (is_unknown(result.info.slice->keys[i].second) && !holds_tasks(result.info.conditions))
        failed += result.failed;
    }
    if (failed == 0 || results.size() == 1 || !follows_the_outcome(by_[i])) continue;
    warnings.push_back(
        {"failures_apart",
         fmt::format("{} that failed are in the group \"{}\", so the other groups look more "
                     "reliable than they were. To count them in, leave out --by {}.",
                     count_of(failed, "request"), by_[i].label({}), by_[i].name)});
  }
  if (auto warning = mixing_warning(results, selection_.by))
    warnings.push_back(std::move(*warning));
}

RunSummary Slicer::finish() && {
  end_origin();
  std::vector<Key> keys;
  for (const auto& [key, group] : groups_) {
    if (group.observations.requests() > 0 || (by_.empty() && group.origin_requests == 0))
      keys.push_back(key);
  }
  std::ranges::sort(keys, [](const Key& a, const Key& b) {
    return std::ranges::lexicographical_compare(a, b, comes_before);
  });

  RunSummary summary{.selection = selection_};
  if (!task_results_.empty()) summary.budget = budget_;
  std::set<std::string> used;
  const bool by_outcome = std::ranges::any_of(by_, is_an_outcome) ||
                          std::ranges::any_of(filters_, is_an_outcome, &Filter::dimension);
  const auto of_subrequests = [&](const Key& key) {
    return is_a_subrequest(groups_.at(key).origins.front().info->conditions);
  };
  const bool only_subrequests = std::ranges::all_of(keys, of_subrequests);
  std::vector<ResultInfo> infos;
  for (const Key& key : keys) {
    ResultInfo info = info_of(key, groups_.at(key), only_subrequests || !of_subrequests(key));
    if (!by_.empty() || selection_.runs.size() > 1) info.index = std::ssize(infos);
    used.insert(info.slice->runs.begin(), info.slice->runs.end());
    infos.push_back(std::move(info));
  }
  // Whoever groups by release asks about each release, however small.
  const bool asks_about_each = std::ranges::any_of(by_, [](const Dimension& dimension) {
    return !is_one_of(dimension.name, {"kind", "target", "model"});
  });
  add_results(summary, std::move(infos), [&](std::size_t place, const ResultInfo& info) {
    const Group group = std::move(groups_.extract(keys[place]).mapped());
    if (listener_) listener_->on_result(group.number, info, group.observations);
    ResultSummary result = summarise(info, group.observations, by_outcome);
    if (asks_about_each && !is_of_unknown_kind(info.conditions)) result.too_few = false;
    return result;
  });
  withhold_optimistic_passes(summary.results);
  warn(summary.results);
  if (selection_.runs.size() > 1)
    std::erase_if(selection_.runs, [&](const Run& run) { return !used.contains(run.id); });
  if (!selection_.runs.empty()) summary.run = selection_.runs.front();
  summary.selection = std::move(selection_);
  return summary;
}

}  // namespace tokenpace::results
