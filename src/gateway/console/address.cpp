#include "gateway/console/address.h"

#include <fmt/format.h>

#include "base/dates.h"
#include "base/url.h"
#include "model/annotations.h"

namespace tokenpace::console {
namespace {

constexpr std::size_t longest_query = 4'096;

std::vector<std::pair<std::string, std::string>> parameters_in(std::string_view query) {
  if (query.size() > longest_query)
    throw Error("The address is too long.", "Leave out some of its filters.");
  std::vector<std::pair<std::string, std::string>> all;
  for (const std::string_view pair : split(query, '&')) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string_view::npos) continue;
    const std::string value =
        percent_decoded(replaced(std::string(pair.substr(equals + 1)), "+", " "));
    if (!trim(value).empty()) all.emplace_back(pair.substr(0, equals), printable(trim(value)));
  }
  return all;
}

void add_tags(Tags& tags, const std::string& text) {
  const std::optional<Tags> more = parse_request_tags(text);
  if (!more) throw Error(fmt::format("\"{}\" is not a tag.", text), "Write it like team=search.");
  for (const auto& [name, value] : *more) {
    if (tags.try_emplace(name, value).first->second != value)
      throw Error(fmt::format("The tag {} has two values.", name), "Give one of them.");
  }
}

}  // namespace

history::Selection all_seen_by(const Viewer& viewer) {
  // A run's tags are the operator's, and may name other tenants.
  return {.tenant = viewer, .with_run_tags = !viewer};
}

Address parse_address(const results::LivePages::Question& question, WallTime at) {
  Address address{all_seen_by(question.key)};
  history::Selection& selection = address.selection;
  std::optional<std::string> until;
  std::optional<std::string> tenant;
  const std::map<std::string_view, std::optional<std::string>*> single{
      {"since", &address.since},
      {"until", &until},
      {"id", &address.id},
      {"route", &selection.route},
      {"target", &selection.target},
      {"model", &selection.model},
      {"tenant", &tenant}};
  for (auto& [name, value] : parameters_in(question.query)) {
    if (name == "tag") add_tags(selection.tags, value);
    if (!single.contains(name)) continue;
    if (single.at(name)->has_value())
      throw Error(fmt::format("The address has {} twice.", name), "Give it once.");
    *single.at(name) = std::move(value);
  }
  address.of_another_tenant = question.key && tenant && tenant != question.key;
  if (!question.key) selection.tenant = tenant;

  selection.to = history::second_of(at) + 1;
  if (until)
    selection.to = std::min(selection.to, history::second_of(parse_moment("until", *until, at)));
  if (address.since) selection.from = history::second_of(parse_moment("since", *address.since, at));
  selection.from = std::max<std::int64_t>(selection.from, 0);
  if (selection.from >= selection.to)
    throw Error("The time range does not end after it begins.",
                "A time such as 2h counts back from now, and dates are in UTC.");
  return address;
}

}  // namespace tokenpace::console
