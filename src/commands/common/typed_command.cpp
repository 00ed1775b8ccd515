#include "commands/common/typed_command.h"

#include "base/json.h"
#include "base/shell.h"
#include "base/text.h"
#include "model/target.h"

namespace tokenpace::inline commands {
namespace {

bool holds_text(Json json) {
  bool found = json.is_string();
  json.for_each_item([&](Json item) { found = found || holds_text(item); });
  json.for_each_member(
      [&](std::string_view /*name*/, Json value) { found = found || holds_text(value); });
  return found;
}

std::string masked(const std::string& flag, const std::string& value) {
  if (flag == "--header") return value.substr(0, value.find(':')) + ": ***";
  if (flag == "--set") return with_secrets_masked({value}).front();
  if (flag == "--webhook") return "***";
  if (JsonParser parser; flag == "--extra-body") {
    const Json body = parser.parse(value);
    return !body || holds_text(body) ? "***" : value;
  }
  const bool may_be_a_url = flag.empty() || flag == "--direct" || flag == "--judge" ||
                            flag == "--metrics-url" || flag == "--cluster" || flag == "--otlp";
  // A name or a provider's model may end in @EFFORT.
  const bool bare =
      !contains_any(value, {":", "?", "#"}) && !contains(value.substr(value.rfind('@') + 1), ".");
  if (!may_be_a_url || bare) return value;
  std::string shown = without_credentials(value);
  const std::string_view whole = std::string_view(value).substr(0, value.find_first_of("?#"));
  if (shown.size() < trim(whole).size())
    shown.insert(contains(shown, "://") ? shown.find("://") + 3 : 0, "***@");
  return contains(value, "?") ? shown + "?***" : shown;
}

}  // namespace

std::string shareable(const std::string& command, const std::vector<TypedWord>& words) {
  std::string text = command;
  std::vector<std::string> passed_on;
  for (const auto& [flag, value] : words) {
    if (flag == "--") {
      passed_on.push_back(value.value_or(""));
      continue;
    }
    if (!flag.empty() && contains(" --html --records --db --json --csv --markdown --yes --resume ",
                                  " " + flag + " "))
      continue;
    if (!flag.empty()) text += " " + flag;
    if (value) text += " " + shell_quoted(masked(flag, *value));
  }
  if (!passed_on.empty()) text += " --";
  for (const std::string& word : with_secrets_masked(passed_on)) text += " " + shell_quoted(word);
  return text;
}

std::optional<std::string>& typed_command() {
  static std::optional<std::string> typed;
  return typed;
}

}  // namespace tokenpace::inline commands
