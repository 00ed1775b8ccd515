#include "commands/pick/router_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "base/json_writer.h"
#include "base/units.h"

namespace tokenpace::pick {
namespace {

using gateway::complexity::Training;

std::string share(double value) { return fmt::format("{:.0f}%", 100 * value); }

}  // namespace

RouterFile::RouterFile(std::string path, const loadgen::EvalFile& cases)
    : path_(std::move(path)), file_(path_) {
  loadgen::PromptReader reader(*cases.prompts);
  while (const std::optional<loadgen::UserPrompt> prompt = reader.next()) {
    const auto backwards = prompt->chat.messages | std::views::reverse;
    const auto asked = std::ranges::find(backwards, Role::user, &Message::role);
    cases_.push_back({.question = asked == backwards.end() ? "" : asked->text});
  }
  if (cases_.size() < Training::fewest_cases)
    throw Error(fmt::format("--router needs {} cases at least, and there are {}.",
                            Training::fewest_cases, cases_.size()),
                "Add cases: it takes some hundreds to learn much.");
}

void RouterFile::add(std::size_t place, const Record& record) {
  if (record.prompt && record.correct) cases_.at(*record.prompt).right.at(place) = record.correct;
}

void RouterFile::train(const std::string& fast, const std::string& strong) {
  std::vector<gateway::complexity::GradedCase> graded;
  for (const auto& [question, right] : cases_) {
    if (right[0] && right[1]) graded.push_back({question, *right[0], *right[1]});
  }
  if (graded.size() < Training::fewest_cases)
    throw Error(fmt::format("no router was written: only {} cases were graded for both targets.",
                            graded.size()),
                fmt::format("It needs {}.", Training::fewest_cases));
  Training made = gateway::complexity::train_router(graded);
  made.router.fast = fast;
  made.router.strong = strong;
  file_.write(to_json(made.router));
  training_ = std::move(made);
}

std::string RouterFile::route_line() const {
  return "complexity = { model = " + json_string(path_) + ", strong_share = 0.5 }";
}

std::string RouterFile::render(const results::Style& style) const {
  if (!training_) return "";
  std::vector<results::Row> rows{results::header_row({"To the strong", "Right", "By chance"})};
  for (const Training::Point& point : training_->points) {
    rows.push_back(
        {{share(point.strong_share)},
         {share(point.quality)},
         results::dim(point.margin == 0 ? ""
                                        : fmt::format("{} ± {:.0f}", share(point.by_chance),
                                                      100 * point.margin))});
  }
  const gateway::complexity::Router& router = training_->router;
  return style.heading("Router") +
         style.paragraph(results::Color::dim, "  ",
                         fmt::format("From {} to {}, on {} cases, each held out in turn.",
                                     router.fast, router.strong, format_count(router.cases))) +
         results::table(style, rows, "rrr") +
         style.paragraph(results::Color::plain, "  ",
                         fmt::format("Wrote {}. To use it, add to a route over both:", path_)) +
         "    " + style.paint(results::Color::cyan, printable(route_line())) + "\n";
}

std::string RouterFile::json() const {
  if (!training_) return "null";
  std::string out;
  JsonWriter json(out);
  const gateway::complexity::Router& router = training_->router;
  json.begin_object().text("path", path_).text("fast", router.fast).text("strong", router.strong);
  json.field("cases", router.cases).text("route", route_line());
  json.objects("points", training_->points, [&](const Training::Point& point) {
    json.field("strong_share", point.strong_share).field("quality", point.quality);
    json.field("by_chance", point.by_chance).field("margin", point.margin);
  });
  json.end_object();
  return out;
}

std::vector<Warning> RouterFile::warnings() const {
  if (!training_) return {};
  const auto& points = training_->points;
  if (points.back().quality <= points.front().quality)
    return {{"router_reversed",
             fmt::format("{} was right no more often than {}, so a router has nothing to gain. "
                         "Give the fast target first.",
                         training_->router.strong, training_->router.fast)}};
  const Training::Point& half = points[points.size() / 2];
  if (half.quality > half.by_chance + half.margin) return {};
  return {{"router_unproven",
           "These cases do not show that the router chooses better than chance. More may."}};
}

}  // namespace tokenpace::pick
