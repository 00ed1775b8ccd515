#include "loadgen/workload/message_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/json_writer.h"
#include "base/text.h"

namespace tokenpace::loadgen {
namespace {

// Only what is more than a role and a text needs keeping as the user wrote it.
std::string original_of(Json entry, Role role) {
  const bool developer = same_name(member(entry, "role").text(), "developer");
  std::string out;
  JsonWriter json(out);
  json.begin_object().text("role", developer ? "developer" : name_of(role));
  bool plain = !developer && member(entry, "content").is_string();
  for (const char* name : {"content", "name", "tool_calls", "tool_call_id", "reasoning_content"}) {
    const Json value = member(entry, name);
    if (!value) continue;
    json.key(name).raw(value.dump());
    plain = plain && name == std::string_view("content");
  }
  json.end_object();
  return plain ? "" : out;
}

}  // namespace

void MessageReader::add_system(std::string_view text) {
  if (!trim(text).empty())
    chat_.messages.push_back({.role = Role::system, .text = std::string(text)});
}

void MessageReader::add_user(std::string_view text) {
  if (trim(text).empty())
    throw table_.error("the prompt is empty.", "Fill it in, or remove the row.");
  chat_.messages.push_back({.text = std::string(text)});
}

std::string MessageReader::content_text(Json content) {
  std::string joined(content.text());
  content.for_each_item([&](Json part) {
    const Json words = part.is_string() ? part : member(part, "text");
    chat_.has_media = chat_.has_media || !words;
    joined += words.text();
  });
  return joined;
}

Role MessageReader::role_of(Json entry) const {
  const std::string_view name =
      (member(entry, "role") ? member(entry, "role") : member(entry, "from")).text();
  if (is_among(name, {"user", "human"})) return Role::user;
  if (is_among(name, {"assistant", "gpt", "chatgpt", "model", "bard", "bing", "function_call"})) {
    return Role::assistant;
  }
  if (is_among(name, {"system", "developer"})) return Role::system;
  if (is_among(name, {"tool", "function", "observation"})) return Role::tool;
  throw table_.error(fmt::format("a message has the role \"{}\".", printable(name, 40)),
                     "The roles are system, user, assistant and tool.");
}

void MessageReader::read_calls(Json entry, Message& message) {
  member(entry, "tool_calls").for_each_item([&](Json call) {
    const Json arguments = call["function"]["arguments"];
    ToolCall& read = message.calls.emplace_back(
        ToolCall{std::string(call["id"].text()), std::string(call["function"]["name"].text())});
    thread_local JsonParser parser;
    const Json parsed = arguments.is_string() ? parser.parse(arguments.text()) : arguments;
    if (parsed.is_object()) read.arguments = parsed.dump();
  });
  message.answers.id = member(entry, "tool_call_id").text();
  for (const Message& earlier : chat_.messages) {
    const auto call = std::ranges::find(earlier.calls, message.answers.id, &ToolCall::id);
    if (call != earlier.calls.end()) message.answers.name = call->name;
  }
}

void MessageReader::read_messages(Json list) {
  list.for_each_item([&](Json entry) {
    const Json content = member(entry, "content");
    Message message{.role = role_of(entry), .text = content_text(content)};
    read_calls(entry, message);
    if (!content.is_string() && !content.is_array() && message.calls.empty()) {
      throw table_.error("a message has no content.", "Give each a role and its content.");
    }
    message.original = original_of(entry, message.role);
    chat_.messages.push_back(std::move(message));
  });
  while (!chat_.messages.empty() && chat_.messages.back().role == Role::assistant) {
    chat_.messages.pop_back();
    prompt_.answer_dropped = true;
  }
  if (std::ranges::count(chat_.messages, Role::user, &Message::role) == 0) {
    throw table_.error("there is no message from the user.",
                       R"(Give a list such as [{"role": "user", "content": "Hello"}].)");
  }
}

void MessageReader::read_conversation(Json list) {
  std::vector<std::string> turns;
  bool answered = true;
  list.for_each_item([&](Json entry) {
    const Role role = role_of(entry);
    const std::string said =
        content_text(member(entry, "value") ? member(entry, "value") : member(entry, "content"));
    if (role == Role::system && turns.empty()) {
      add_system(said);
    } else if (role == Role::assistant) {
      answered = true;
    } else if (!trim(said).empty()) {
      if (std::exchange(answered, false)) turns.emplace_back();
      turns.back().append(turns.back().empty() ? "" : "\n\n").append(said);
    }
  });
  prompt_.conversation = true;
  if (turns.empty()) {
    chat_.messages.clear();
    return;
  }
  add_user(turns.front());
  prompt_.later_turns.assign(turns.begin() + 1, turns.end());
}

void MessageReader::read_user_turns(Json list) {
  if (member(list.first(), "role")) {
    read_conversation(list);
    return;
  }
  std::vector<std::string> turns;
  list.for_each_item([&](Json turn) {
    turns.push_back(content_text(turn.is_object() ? member(turn, "content") : turn));
    if (trim(turns.back()).empty())
      throw table_.error("a turn is empty.", "Fill it in, or remove it.");
  });
  add_user(turns.empty() ? "" : turns.front());
  prompt_.later_turns.assign(turns.begin() + 1, turns.end());
  prompt_.conversation = turns.size() > 1;
}

}  // namespace tokenpace::loadgen
