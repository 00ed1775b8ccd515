#include "llm/translate/tools.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/base64.h"
#include "base/hash.h"
#include "base/text.h"
#include "llm/dialect/dialect.h"

namespace tokenpace::translate {
namespace {

using llm::Part;

constexpr std::size_t longest_name = 64, longest_openai_id = 40;
constexpr std::string_view encoded_id_start = "tpid_";
constexpr std::string_view one_string =
    R"({"type":"object","properties":{"input":{"type":"string"}},"required":["input"],)"
    R"("additionalProperties":false})";

bool is_plain_character(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '-';
}

bool is_plain(std::string_view text) { return std::ranges::all_of(text, is_plain_character); }

std::string flat_name(std::string_view space, std::string_view name) {
  std::string flat = space.empty() ? std::string(name) : fmt::format("{}__{}", space, name);
  if (is_plain(flat) && flat.size() <= longest_name) return flat;
  const std::string suffix = fmt::format("_{:08x}", hash_of(flat) >> 32U);
  std::ranges::replace_if(flat, std::not_fn(is_plain_character), '_');
  return flat.substr(0, longest_name - suffix.size()) + suffix;
}

std::string encoded_id(std::string_view id) {
  std::string text = to_base64(id);
  std::erase(text, '=');
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return std::string(encoded_id_start) + text;
}

// A target makes its own ids for new calls, so a change to an old one need not be undone.
std::string id_for_target(std::string id, const llm::Destination& to) {
  if (id.starts_with(encoded_id_start)) {
    const std::string first = from_base64(id.substr(encoded_id_start.size())).value_or("");
    if (!first.empty() && json_string(first) == '"' + first + '"' && printable(first) == first)
      id = first;
  }
  const llm::Dialect& dialect = llm::dialect_of(to.api);
  // Mistral takes nine letters or digits, and no other id.
  if (to.provider == "mistral" && (id.size() != 9 || contains_any(id, {"_", "-"}) || !is_plain(id)))
    return fmt::format("{:09x}", hash_of(id) >> 28U);
  if (to.hosted && dialect.family == Api::openai_chat && id.size() > longest_openai_id)
    return fmt::format("call_{:016x}", hash_of(id));
  return dialect.plain_call_ids && !is_plain(id) ? encoded_id(id) : id;
}

void refuse_hosted_tools(const llm::CanonicalRequest& ask, const llm::Destination& to) {
  for (const std::string& type : ask.hosted_tools) {
    // Anthropic dates its types, as in web_search_20250305.
    if (std::ranges::any_of(to.dropped_tools, [&](const std::string& dropped) {
          return type == dropped || type.starts_with(dropped + "_20");
        }))
      continue;
    const std::string name = json_string(printable(type, longest_name));
    throw llm::Untranslatable(
        fmt::format("the tool {}, which another provider runs,", name),
        fmt::format("To leave it out, give the route drop_tools = [{}].", name));
  }
}

JsonSpan description_of(const llm::Function& tool, llm::CanonicalRequest& ask) {
  std::vector<std::string> lines;
  for (const JsonSpan line : {tool.space_description, tool.description}) {
    if (!line.escaped().empty()) lines.emplace_back(line.escaped());
  }
  if (tool.custom) lines.emplace_back("Give the whole of its input as the string `input`.");
  if (tool.grammar)
    lines.push_back(fmt::format("That must follow this grammar:\\n{}", tool.grammar.escaped()));
  return lines.empty() ? JsonSpan() : JsonSpan(ask.keep('"' + join(lines, "\\n\\n") + '"'));
}

void flatten_history(llm::CanonicalRequest& ask, const llm::Destination& to) {
  for (llm::Turn& turn : ask.turns) {
    for (Part& part : turn.parts) {
      if (part.kind != Part::Kind::call && part.kind != Part::Kind::result) continue;
      part.id = ask.keep(id_for_target(std::string(part.id), to));
      if (!part.name.empty()) part.name = ask.keep(flat_name(part.space, part.name));
      if (std::exchange(part.custom, false))
        part.arguments = fmt::format(R"({{"input":"{}"}})", std::exchange(part.text, {}));
      part.space = {};
    }
  }
}

// How much of a JSON string's inside is whole characters, and whether its closing quote follows.
std::pair<std::size_t, bool> whole_characters(std::string_view text) {
  std::size_t at = 0;
  while (at < text.size() && text[at] != '"') {
    std::size_t length = text[at] == '\\' ? 2 : 1;
    if (text.substr(at, 2) == "\\u") {
      const std::string start = lower(text.substr(at + 2, 2));
      length = start >= "d8" && start <= "db" ? 12 : 6;  // the first half of a surrogate pair
    }
    if (at + length > text.size()) return {at, false};
    at += length;
  }
  return {at, at < text.size()};
}

std::string escaped(std::string_view text) {
  const std::string quoted = json_string(text);
  return quoted.substr(1, quoted.size() - 2);
}

std::string unescaped(std::string_view text) {
  return JsonSpan(fmt::format("\"{}\"", text)).text();
}

}  // namespace

ToolChanges flatten_tools(llm::CanonicalRequest& ask, const llm::Destination& to) {
  refuse_hosted_tools(ask, to);
  std::erase_if(ask.tools, [&](const llm::Function& tool) {
    return !ask.allowed_tools.empty() && std::ranges::count(ask.allowed_tools, tool.name) == 0;
  });
  if (ask.tools.empty() && ask.choice == llm::CanonicalRequest::Choice::required)
    throw llm::Untranslatable("a demand for a tool call, with no tool that the target can call,");
  std::map<std::string, ToolName, std::less<>> all;
  const std::string_view chosen = ask.chosen_tool;
  for (llm::Function& tool : ask.tools) {
    const std::string_view flat = ask.keep(flat_name(tool.space, tool.name));
    const ToolName own{std::string(tool.space), std::string(tool.name), tool.custom};
    if (!all.emplace(flat, own).second)
      throw llm::Untranslatable(fmt::format("two tools called {}", flat));
    if (tool.name == chosen && (tool.space.empty() || !all.contains(chosen)))
      ask.chosen_tool = flat;
    if (tool.custom || tool.space_description) tool.description = description_of(tool, ask);
    tool = {flat, tool.description, tool.custom ? JsonSpan(one_string) : tool.schema, tool.strict,
            tool.cache_control};
  }
  flatten_history(ask, to);
  std::erase_if(
      all, [](const auto& each) { return each.first == each.second.name && !each.second.custom; });
  return {std::move(all), ask.one_call_at_most};
}

std::string CallRestorer::Input::read(std::string_view escaped_arguments) {
  if (ended) return {};
  unread += unescaped(escaped_arguments);
  if (!begun) {
    std::string_view rest = unread;
    for (const std::string_view token : {"{", "\"input\"", ":", "\""}) {
      rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r\n"), rest.size()));
      if (!rest.starts_with(token)) return {};
      rest.remove_prefix(token.size());
    }
    unread.erase(0, unread.size() - rest.size());
    begun = true;
  }
  const auto [size, closed] = whole_characters(unread);
  // A model may write a line break where JSON wants its escape, so it is escaped afresh.
  std::string text = escaped(unescaped(std::string_view(unread).substr(0, size)));
  unread.erase(0, size);
  ended = closed;
  return text;
}

void CallRestorer::restore(llm::Piece& call) {
  if (plain_ids_ && !is_plain(call.id)) call.id = encoded_id(call.id);
  if (const auto found = changes_.changed.find(call.name); found != changes_.changed.end()) {
    call.name = found->second.name;
    call.space = found->second.space;
    if (found->second.custom) inputs_[call.call];
  }
  const auto input = inputs_.find(call.call);
  call.custom = input != inputs_.end();
  if (call.custom) call.text = input->second.read(call.text);
}

std::vector<llm::Piece> CallRestorer::finish() {
  std::vector<llm::Piece> rest;
  for (const auto& [call, input] : inputs_) {
    if (input.begun) continue;
    const JsonObject arguments = scan_object(input.unread);
    const JsonSpan text =
        arguments.members.size() == 1 ? arguments.members.front().value : arguments["input"];
    rest.push_back({.kind = llm::Piece::Kind::call,
                    .text = escaped(text.is_string() ? text.text() : input.unread),
                    .call = call,
                    .custom = true});
  }
  return rest;
}

}  // namespace tokenpace::translate
