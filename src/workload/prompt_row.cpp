#include "workload/prompt_row.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include <cmath>
#include "core/json_writer.h"
#include "core/text.h"
#include "core/units.h"
#include "workload/lengths.h"

namespace tokenpace {
namespace {

// Places in row_names(). The names of the prompt itself follow.
enum Name : std::uint8_t {
  system,
  max_tokens,
  messages,
  conversations,
  body,
  params,
  system_prompt,
  context,
  first_choice_name,
  first_prompt = first_choice_name + choice_names.size()
};

// A row may also hold ids, labels and answers, which a server would refuse.
constexpr std::array<std::string_view, 20> known_settings{"temperature",
                                                          "top_p",
                                                          "top_k",
                                                          "min_p",
                                                          "stop",
                                                          "seed",
                                                          "tools",
                                                          "tool_choice",
                                                          "parallel_tool_calls",
                                                          "response_format",
                                                          "presence_penalty",
                                                          "frequency_penalty",
                                                          "logit_bias",
                                                          "logprobs",
                                                          "top_logprobs",
                                                          "reasoning_effort",
                                                          "verbosity",
                                                          "prediction",
                                                          "prompt_cache_key",
                                                          "chat_template_kwargs"};
constexpr std::array<std::string_view, 3> cap_names{"max_tokens", "max_completion_tokens",
                                                    "max_output_tokens"};

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names, [&](std::string_view other) { return same_name(name, other); });
}

class RowReading {
 public:
  RowReading(Table& table, const std::optional<std::string>& column)
      : table_(table), column_(column), names_(prompt_names(column)) {}

  UserPrompt read() && {
    const Json value = table_.value();
    const Json request = table_[body].json.is_object() ? table_[body].json : table_[params].json;
    if (value.is_string() || !table_.line_text().empty()) {
      add_user(value ? value.text() : table_.line_text());
    } else if (!column_ && request.is_object()) {
      read_request(request, true);
    } else if (!column_ && table_[messages].json) {
      read_request(value, false);
    } else if (!column_ && table_[conversations].json) {
      add_system(table_[system].text);
      read_conversation(table_[conversations].json);
    } else {
      read_fields();
    }
    return std::move(prompt_);
  }

 private:
  std::string text(std::string_view raw) { return std::string(table_.rows().utf8(raw, spare_)); }

  void add_system(std::string_view raw) {
    if (!trim(raw).empty()) chat_.messages.push_back({.role = Role::system, .text = text(raw)});
  }

  void add_user(std::string_view raw) {
    if (trim(raw).empty())
      throw table_.error("the prompt is empty.", "Fill it in, or remove the row.");
    chat_.messages.push_back({.text = text(raw)});
  }

  [[nodiscard]] std::size_t prompt_field() const {
    std::vector<std::size_t> found;
    for (std::size_t i = 0; i < names_.size(); ++i) {
      if (table_[first_prompt + i].present) found.push_back(i);
    }
    if (found.empty() && table_.value().has(names_.front())) {
      throw table_.error("the prompt is null.", "Fill it in, or remove the row.");
    }
    if (found.empty()) {
      throw table_.error(
          fmt::format("there is no {} here; the fields are {}.",
                      column_ ? "\"" + *column_ + "\"" : "prompt", table_.field_names()),
          "Call it prompt, text, question, input or messages, or choose a field with "
          "--prompt-column.");
    }
    if (found.size() > 1 && found[0] != 0) {
      throw table_.error(fmt::format(R"(both "{}" and "{}" could be the prompt.)", names_[found[0]],
                                     names_[found[1]]),
                         "Choose one with --prompt-column.");
    }
    return first_prompt + found[0];
  }

  void read_fields() {
    const Table::Field& field = table_[prompt_field()];
    add_system(table_[table_[system].present ? system : system_prompt].text);
    if (field.json.is_array()) {
      read_messages(field.json);
    } else if (field.json && !field.json.is_string()) {
      throw table_.error("the prompt is not text.", "Give a string, or a list of messages.");
    } else {
      add_user(field.text);
      if (!column_) add_context_and_choices();
    }
    if (table_.value()) {
      read_settings(table_.value(), false);
    } else if (!table_[max_tokens].text.empty()) {
      prompt_.output_cap =
          std::max<std::int64_t>(table_.count(max_tokens, Lengths::most_tokens), 1);
    }
  }

  void add_context_and_choices() {
    std::string& prompt = chat_.messages.back().text;
    if (const std::string_view passage = trim(table_[context].text); !passage.empty())
      prompt += "\n\n" + text(passage);
    const std::vector<std::string> listed = choices_in(table_, first_choice_name);
    for (std::size_t i = 0; i < std::min<std::size_t>(listed.size(), 26); ++i) {
      prompt += fmt::format("\n{:c}. {}", static_cast<char>('A' + i), listed[i]);
    }
  }

  void read_request(Json request, bool in_batch) {
    if (in_batch && contains(member(table_.value(), "url").text(), "embeddings")) {
      throw table_.error("this request is for embeddings, which have no tokens to time.",
                         "Keep only chat, completions and Responses requests.");
    }
    add_system(content_text(member(request, "system")));
    add_system(member(request, "instructions").text());
    Json input = member(request, "messages");
    const bool whole_body = in_batch && input && table_[body].present;
    for (const char* other : {"input", "prompt"}) {
      if (!input) input = member(request, other);
    }
    if (input.is_string() && in_batch) {
      add_user(input.text());
    } else {
      read_messages(input);
    }
    read_settings(request, whole_body);
  }

  void read_settings(Json request, bool whole_body) {
    request.for_each_member([&](std::string_view name, Json value) {
      const auto named = [&](std::string_view known) { return same_name(known, name); };
      const auto* known = std::ranges::find_if(known_settings, named);
      if (!value) return;
      if (std::ranges::any_of(cap_names, named)) {
        read_cap(name, value);
      } else if (known != known_settings.end()) {
        chat_.settings.push_back({std::string(*known), value.dump()});
      } else if (whole_body && !is_among(name, {"model", "messages", "system", "stream",
                                                "stream_options", "n"})) {
        chat_.settings.push_back({std::string(name), value.dump()});
      }
    });
    member(request, "tools").for_each_item([&](Json tool) {
      const Json function = tool["function"] ? tool["function"] : tool;
      Tool& read = chat_.tools.emplace_back(
          Tool{std::string(function["name"].text()), std::string(function["description"].text())});
      if (read.name.empty())
        throw table_.error("a tool has no name.", "Give each a function's name.");
      for (const char* name : {"parameters", "input_schema"}) {
        if (function[name]) read.schema = function[name].dump();
      }
    });
  }

  void read_cap(std::string_view name, Json value) {
    const auto amount = value.is_string() ? parse_decimal(trim(value.text())) : value.amount();
    if (!(amount >= 1 && amount <= Lengths::most_tokens) || *amount != std::floor(*amount)) {
      throw table_.error(fmt::format("{} is {}.", name, printable(value.dump(), 40)),
                         "Give a whole number from 1 to 10,000,000.");
    }
    prompt_.output_cap = static_cast<std::int64_t>(*amount);
  }

  std::string content_text(Json content) {
    std::string joined(content.text());
    content.for_each_item([&](Json part) {
      const Json words = part.is_string() ? part : member(part, "text");
      chat_.has_media = chat_.has_media || !words;
      joined += words.text();
    });
    return joined;
  }

  [[nodiscard]] Role role_of(Json entry) const {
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

  void read_calls(Json entry, Message& message) {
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

  // Only what is more than a role and a text needs keeping as the user wrote it.
  static std::string original_of(Json entry, Role role) {
    const bool developer = same_name(member(entry, "role").text(), "developer");
    std::string out;
    JsonWriter json(out);
    json.begin_object().text("role", developer ? "developer" : name_of(role));
    bool plain = !developer && member(entry, "content").is_string();
    for (const char* name :
         {"content", "name", "tool_calls", "tool_call_id", "reasoning_content"}) {
      const Json value = member(entry, name);
      if (!value) continue;
      json.key(name).raw(value.dump());
      plain = plain && name == std::string_view("content");
    }
    json.end_object();
    return plain ? "" : out;
  }

  void read_messages(Json list) {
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

  // The model's side is left out: its real replies take that place.
  void read_conversation(Json list) {
    if (!list.is_array())
      throw table_.error("the conversation is not a list.", "Give a list of turns.");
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

  Table& table_;
  const std::optional<std::string>& column_;
  std::vector<std::string_view> names_;
  UserPrompt prompt_;
  Chat& chat_ = prompt_.chat;
  std::string spare_;
};

}  // namespace

std::vector<std::string_view> prompt_names(const std::optional<std::string>& column) {
  if (column) return {*column};
  return {"prompt", "text", "question", "input", "instruction", "prompts", "questions"};
}

std::vector<std::string_view> row_names(const std::optional<std::string>& column) {
  std::vector<std::string_view> names{"system", "max_tokens", "messages",      "conversations",
                                      "body",   "params",     "system_prompt", "context"};
  names.insert(names.end(), choice_names.begin(), choice_names.end());
  // A chosen column may have one of those names, and must not lose to it.
  for (std::string_view& name : names) {
    if (column && same_name(name, *column)) name = "\1";
  }
  std::ranges::copy(prompt_names(column), std::back_inserter(names));
  return names;
}

std::vector<std::string> choices_in(Table& table, std::size_t first) {
  std::vector<std::string> listed = list_in(table[table[first].present ? first : first + 1]);
  if (!listed.empty()) return listed;
  std::string spare;
  for (std::size_t name = first + 2; name < first + choice_names.size(); ++name) {
    const Table::Field& field = table[name];
    if (!field.json && field.text.empty()) break;
    listed.emplace_back(field.text.empty() ? field.json.dump()
                                           : std::string(table.rows().utf8(field.text, spare)));
  }
  // Two columns called a and b are more often something else.
  return listed.size() > 2 ? listed : std::vector<std::string>{};
}

UserPrompt read_prompt_row(Table& table, const std::optional<std::string>& column) {
  return RowReading(table, column).read();
}

}  // namespace tokenpace
