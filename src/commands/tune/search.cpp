#include "commands/tune/search.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/lists.h"
#include "base/text.h"
#include "commands/tune/screening.h"

namespace tokenpace::tune {
namespace {

constexpr std::int64_t screening_rounds = 2;
constexpr std::int64_t between_references = 6;
constexpr std::int64_t most_combinations = 3;

// The reference opens and closes a round, and comes again after every few.
std::int64_t launches_in_a_round(std::int64_t variants) {
  return variants == 0 ? 0
                       : variants + 1 + ((variants + between_references - 1) / between_references);
}

std::int64_t launches_to_combine(const config::Recipe& recipe, const SearchPlan& plan) {
  const std::int64_t settings = std::ranges::count_if(
      recipe.settings,
      [](const config::Recipe::Choice& setting) { return setting.options.size() > 1; });
  return plan.grid || settings < 2 ? 0 : std::min(settings - 1, most_combinations) + 2;
}

// The variant that differs from the default only where that may change the answers.
Choices lossy_part(const config::Recipe& recipe, Choices choices) {
  for (std::size_t i = 0; i < choices.size(); ++i) choices[i] *= recipe.settings[i].lossy ? 1 : 0;
  return choices;
}

class Search {
 public:
  Search(const config::Recipe& recipe, const SearchPlan& plan, const LaunchHistory& history,
         const std::function<bool(const LaunchRequest&)>& launch)
      : recipe_(recipe),
        plan_(plan),
        history_(history),
        launch_(launch),
        left_(most_work(recipe, plan)) {}

  SearchProgress run(const std::function<std::string(const Choices&)>& command_of) {
    if (find_reference()) {
      for (std::int64_t round = 1; round <= screening_rounds; ++round) screen(round);
      combine();
      run_finals();
      if (plan_.confirms) confirm_winner(command_of);
    }
    return progress_so_far(command_of);
  }

 private:
  SearchProgress progress_so_far(const std::function<std::string(const Choices&)>& command_of) {
    SearchProgress search_progress{.finished = !stopped_};
    if (base_) search_progress.reference = name(*base_);
    for (const Choices& choices : entered_) {
      VariantResult& variant_result = search_progress.variant_results.emplace_back(VariantResult{
          .name = name(choices), .command = command_of(choices), .outcome = outcomes_[choices]});
      for (std::size_t i = 0; const config::Recipe::Choice& setting : recipe_.settings)
        variant_result.settings.emplace_back(setting.name, setting.options[choices[i++]].name);
    }
    return search_progress;
  }

  [[nodiscard]] std::string name(const Choices& choices) const {
    return variant_name(recipe_, choices);
  }

  void enter(const Choices& choices) { add_once(entered_, choices); }

  // One evaluation covers all that differ only in what cannot change an answer, until the finals.
  [[nodiscard]] std::optional<std::string> evaluated_like(const Choices& choices) const {
    for (const Choices& other : entered_) {
      if (lossy_part(recipe_, other) == lossy_part(recipe_, choices) && evaluated_.contains(other))
        return name(other);
    }
    return std::nullopt;
  }

  void visit(const Choices& choices, SearchStage stage, std::int64_t round,
             std::int64_t repeat = 0) {
    enter(choices);
    const Launch wanted{.variant = name(choices), .stage = stage, .round = round, .repeat = repeat};
    const bool evaluation = plan_.evaluations && !evaluated_.contains(choices) &&
                            (stage == SearchStage::finals || !evaluated_like(choices));
    const auto done = [&] {
      return std::ranges::find_if(history_.launches(), [&](const Launch& past) {
        return past.variant == wanted.variant && past.stage == stage && past.round == round &&
               past.repeat == repeat;
      });
    };
    if (done() == history_.launches().end() && !stopped_ &&
        !has_failed(history_.launches(), wanted.variant))
      stopped_ =
          !launch_({.choices = choices, .launch = wanted, .evaluation = evaluation, .left = left_});
    std::int64_t& left = stage == SearchStage::finals ? left_.finals : left_.screenings;
    if (stage != SearchStage::confirm) left = std::max<std::int64_t>(left - 1, 1);
    if (done() == history_.launches().end()) return;
    seen_ = done() - history_.launches().begin() + 1;
    if (evaluation && !done()->failure) evaluated_.insert(choices);
    left_.evaluations -= evaluation && left_.evaluations > 0 ? 1 : 0;
    if (done()->failure && !has_failed(so_far(), wanted.variant))
      visit(choices, stage, round, -1 - repeat);
  }

  // Where the default does not run, as when it is too large, the search is around one that does.
  bool find_reference() {
    for (const Choices& choices : default_and_variants(recipe_, false)) {
      visit(choices, SearchStage::pilot, 0);
      if (stopped_) return false;
      if (so_far().back().failure) continue;
      base_ = choices;
      running_ = variants_around(recipe_, choices, plan_.grid);
      std::ranges::for_each(running_, [&](const Choices& each) { enter(each); });
      return true;
    }
    return false;
  }

  // A resumed search must decide as the first one did, without what came later.
  [[nodiscard]] std::span<const Launch> so_far() const {
    return std::span(history_.launches()).first(seen_);
  }

  [[nodiscard]] Screening screening() const {
    std::map<std::string, results::Quality> qualities;
    for (const Choices& choices : entered_) {
      const std::optional<std::string> like = evaluated_like(choices);
      if (const auto quality = like ? history_.quality_of(*like) : std::nullopt)
        qualities[name(choices)] = *quality;
    }
    return {so_far(), plan_.rule, name(*base_), std::move(qualities)};
  }

  void screen(std::int64_t round) {
    if (stopped_ || running_.empty()) return;
    left_.screenings =
        ((screening_rounds - round + 1) * launches_in_a_round(std::ssize(running_))) +
        launches_to_combine(recipe_, plan_);
    std::int64_t repeat = 0;
    for (std::int64_t place = 0; const Choices& choices : running_) {
      if (place++ % between_references == 0) visit(*base_, SearchStage::screen, round, repeat++);
      visit(choices, SearchStage::screen, round);
    }
    visit(*base_, SearchStage::screen, round, repeat);
    if (stopped_) return;
    const Screening seen = screening();
    std::erase_if(running_, [&](const Choices& choices) {
      if (!seen.is_poor(name(choices))) return false;
      outcomes_[choices] = VariantOutcome::dropped;
      return true;
    });
    std::ranges::reverse(running_);
  }

  void sort_running(const Screening& seen) {
    std::ranges::sort(running_, {},
                      [&](const Choices& each) { return std::pair(seen.loss(name(each)), each); });
  }

  // The best option of each setting that helped, laid on one another from the best down.
  void combine() {
    if (stopped_ || plan_.grid) return;
    const Screening seen = screening();
    sort_running(seen);
    std::vector<Choices> stacks;
    for (const Choices& single : running_) {
      const auto setting = std::ranges::mismatch(single, *base_).in1 - single.begin();
      Choices stack = stacks.empty() ? *base_ : stacks.back();
      if (!seen.helps(name(single)) || stack[setting] != (*base_)[setting]) continue;
      stack[setting] = single[setting];
      stacks.push_back(std::move(stack));
    }
    if (stacks.size() < 2) return;
    while (std::ssize(stacks) > most_combinations + 1) stacks.erase(stacks.end() - 2);
    left_.screenings = std::ssize(stacks) + 1;
    visit(*base_, SearchStage::combine, screening_rounds + 1);
    for (const Choices& stack : stacks) visit(stack, SearchStage::combine, screening_rounds + 1);
    running_.insert(running_.end(), stacks.begin() + 1, stacks.end());
  }

  [[nodiscard]] std::vector<Choices> contenders() {
    const Screening seen = screening();
    sort_running(seen);
    std::vector<Choices> leaders;
    std::ranges::copy_if(running_, std::back_inserter(leaders),
                         [&](const Choices& each) { return seen.may_lead(name(each)); });
    // The budget comes first, so the one that is best inside it always has a place.
    const auto nearest = std::ranges::min_element(
        leaders, {}, [&](const Choices& each) { return seen.overrun(name(each)); });
    if (nearest != leaders.end()) std::rotate(leaders.begin(), nearest, nearest + 1);

    return leaders;
  }

  // Every other round runs backwards, so that a steady drift favours none.
  void alternate(std::vector<Choices> finalists, std::int64_t first_round) {
    for (std::int64_t done = 0; done < plan_.rounds; ++done) {
      for (const Choices& each : finalists) visit(each, SearchStage::finals, first_round + done);
      std::ranges::reverse(finalists);
      if (done % 2 == 1) std::ranges::rotate(finalists, finalists.begin() + 1);
    }
  }

  // The best leader, where it looks well ahead of the reference and none is yet shown to be.
  [[nodiscard]] std::optional<Choices> unsettled_rival(std::span<const Choices> leaders) const {
    const LaunchMetric goal = plan_.rule.goal();
    const stats::Rounds rounds = rounds_of(so_far(), goal, true);
    std::map<double, Choices> ahead;
    for (const Choices& each : leaders) {
      if (has_failed(so_far(), name(each)) || has_failed(so_far(), name(*base_))) continue;
      const auto ratio =
          rounds.ratio(name(*base_), name(each), risk_in_finals(std::ssize(leaders)));
      if (is_clear_gain(ratio, goal)) return std::nullopt;
      if (is_worth_settling(ratio, goal)) ahead[-std::abs(std::log(ratio->value()))] = each;
    }
    return ahead.empty() ? std::nullopt : std::optional(ahead.begin()->second);
  }

  // Returns the next round's number.
  std::int64_t compare_with_reference(const std::vector<Choices>& leaders, std::int64_t round) {
    std::vector<Choices> finalists = leaders;
    finalists.insert(finalists.begin(), *base_);
    left_ = {
        .finals = plan_.rounds * (std::ssize(finalists) + (leaders.empty() ? 0 : 2)),
        .evaluations = std::ranges::count_if(
            finalists,
            [&](const Choices& each) { return plan_.evaluations && !evaluated_.contains(each); }),
        .confirmations = plan_.confirms ? std::ssize(finalists) : 0};
    alternate(finalists, round);
    round += plan_.rounds;
    const std::optional<Choices> rival = unsettled_rival(leaders);
    if (!rival) return round;
    left_.finals = 2 * plan_.rounds;
    alternate({*base_, *rival}, round);
    return round + plan_.rounds;
  }

  // Where all the leaders fail, the next in line take their places.
  void run_finals() {
    if (stopped_) return;
    std::vector<Choices> waiting = contenders();
    for (const Choices& each : running_) outcomes_[each] = VariantOutcome::outranked;
    std::vector<Choices> finalists{*base_};
    for (std::int64_t round = 1; !stopped_;) {
      const std::vector leaders(waiting.begin(),
                                waiting.begin() + std::min(std::ssize(waiting), plan_.leaders));
      waiting.erase(waiting.begin(), waiting.begin() + std::ssize(leaders));
      append_all(finalists, leaders);
      round = compare_with_reference(leaders, round);
      const auto failed = [&](const Choices& each) { return has_failed(so_far(), name(each)); };
      if (waiting.empty() || !std::ranges::all_of(leaders, failed)) break;
    }
    for (const Choices& each : finalists)
      outcomes_[each] = stopped_ ? VariantOutcome::unfinished : VariantOutcome::finalist;
  }

  // A launch in the finals is too short to meet a stall. Where the winner fails here, the next in
  // line takes its place.
  void confirm_winner(const std::function<std::string(const Choices&)>& command_of) {
    for (std::set<std::string> tried; !stopped_;) {
      const Tuning tuning = tuning_of(history_, progress_so_far(command_of), plan_.rule);
      if (tuning.winner() == nullptr || !tried.insert(tuning.winner()->name()).second) return;
      left_ = {.confirmations = std::ssize(tuning.ranked)};
      visit(entered_.at(tuning.winner()->place), SearchStage::confirm, 0);
    }
    for (auto& [choices, outcome] : outcomes_) {
      if (outcome == VariantOutcome::finalist) outcome = VariantOutcome::unfinished;
    }
  }

  const config::Recipe& recipe_;
  const SearchPlan& plan_;
  const LaunchHistory& history_;
  const std::function<bool(const LaunchRequest&)>& launch_;
  WorkLeft left_;
  std::size_t seen_ = 0;
  bool stopped_ = false;
  std::optional<Choices> base_;
  std::vector<Choices> entered_, running_;
  std::set<Choices> evaluated_;
  std::map<Choices, VariantOutcome> outcomes_;
};

}  // namespace

std::string variant_name(const config::Recipe& recipe, const Choices& choices) {
  config::Words parts;
  for (std::size_t i = 0; i < choices.size(); ++i) {
    const config::Recipe::Choice& setting = recipe.settings[i];
    if (choices[i] != 0) parts.push_back(setting.name + "=" + setting.options[choices[i]].name);
  }
  return parts.empty() ? "default" : join(parts, " ");
}

std::vector<Choices> variants_around(const config::Recipe& recipe, const Choices& base, bool grid) {
  constexpr std::size_t most = 256;
  std::vector<Choices> all{base};
  for (std::size_t setting = 0; setting < base.size(); ++setting) {
    for (std::size_t from = 0, end = grid ? all.size() : 1; from < end; ++from) {
      for (std::size_t option = 0; option < recipe.settings[setting].options.size(); ++option) {
        if (option != base[setting]) all.emplace_back(all[from])[setting] = option;
      }
    }
    if (all.size() <= most) continue;
    throw Error("that makes over 256 variants, which is the limit.",
                "Name fewer settings with --only, or leave out --grid.");
  }
  all.erase(all.begin());
  return all;
}

std::vector<Choices> default_and_variants(const config::Recipe& recipe, bool grid) {
  const Choices usual(recipe.settings.size());
  std::vector<Choices> all = variants_around(recipe, usual, grid);
  all.insert(all.begin(), usual);
  return all;
}

WorkLeft most_work(const config::Recipe& recipe, const SearchPlan& plan) {
  const Choices usual(recipe.settings.size());
  const std::vector<Choices> variants = variants_around(recipe, usual, plan.grid);
  const std::int64_t combining = launches_to_combine(recipe, plan);
  const std::int64_t combinations = std::max<std::int64_t>(combining - 2, 0);
  const std::int64_t leaders = std::min(plan.leaders, std::ssize(variants) + combinations);
  std::set<Choices> evaluations{usual};
  for (const Choices& each : variants) evaluations.insert(lossy_part(recipe, each));
  return {
      .screenings = 1 + (screening_rounds * launches_in_a_round(std::ssize(variants))) + combining,
      .finals = plan.rounds * (leaders + 1 + 2),
      .evaluations = plan.evaluations ? std::ssize(evaluations) + combinations + leaders : 0,
      .confirmations = plan.confirms ? leaders + 1 : 0};
}

SearchProgress search(const config::Recipe& recipe, const SearchPlan& plan,
                      const LaunchHistory& history,
                      const std::function<bool(const LaunchRequest&)>& launch,
                      const std::function<std::string(const Choices&)>& command_of) {
  return Search(recipe, plan, history, launch).run(command_of);
}

}  // namespace tokenpace::tune
