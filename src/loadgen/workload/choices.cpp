#include "loadgen/workload/choices.h"

#include "base/text.h"

namespace tokenpace::loadgen {
namespace {

// The comma is tried last, since choices with another separator may contain one.
std::vector<std::string> split_choices(std::string_view text) {
  if (text.starts_with('[') || text.starts_with('{')) return {};
  for (const char separator : {'\n', '|', ';', ','}) {
    std::vector<std::string_view> parts = split(text, separator);
    std::erase(parts, "");
    if (parts.size() > 1) return {parts.begin(), parts.end()};
  }
  return {};
}

// {"A": "cat", "B": "cod"}, or ARC's {"text": [...], "label": [...]}.
std::vector<std::string> choices_of_object(Json object) {
  std::vector<std::string> listed = list_in({.json = member(object, "text")});
  if (!listed.empty()) return listed;
  for (std::string letter = "A"; const Json choice = member(object, letter); ++letter[0])
    listed.push_back(choice.is_string() ? std::string(choice.text()) : choice.dump());
  return listed;
}

}  // namespace

std::vector<std::string> choices_in(const Table& table, std::size_t first) {
  const Table::Field& list = table[table[first].blank() ? first + 1 : first];
  // In a log of calls, these are the replies.
  if (list.json.first().is_object()) return {};
  std::vector<std::string> listed =
      list.json.is_object() ? choices_of_object(list.json) : list_in(list);
  if (listed.empty() && !list.blank()) listed = split_choices(trim(list.text));
  if (listed.size() > 26)
    throw table.error("there are more choices than letters.", "Write them in the prompt.");
  if (!listed.empty()) return listed;
  for (std::size_t name = first + 2; name < first + choice_names.size(); ++name) {
    const Table::Field& field = table[name];
    if (field.blank()) break;
    listed.emplace_back(field.text.empty() ? field.json.dump() : std::string(field.text));
  }
  // Two columns called a and b are more often something else, unless the file has a third.
  const bool lettered = listed.size() > 2 || (listed.size() == 2 && table[first + 4].present);
  return lettered ? listed : std::vector<std::string>{};
}

}  // namespace tokenpace::loadgen
