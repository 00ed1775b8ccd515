#include "loadgen/workload/prompt_row.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <cmath>

#include "base/json_writer.h"
#include "base/text.h"
#include "base/units.h"
#include "loadgen/workload/choices.h"
#include "loadgen/workload/lengths.h"
#include "loadgen/workload/message_reader.h"

namespace tokenpace::loadgen {
namespace {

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
// The first that a row has counts. From `first_length` on they may be a record of an earlier reply.
constexpr std::array<std::string_view, 9> cap_names{
    "max_tokens",     "max_completion_tokens", "max_output_tokens",
    "max_new_tokens", "output_tokens",         "output_length",
    "output_len",     "expected_output_len",   "output_tokens_count"};
constexpr std::size_t first_length = 4;
// Parts of a request that no row can give. The user is told that they were not sent.
constexpr std::array<std::string_view, 25> unsent_names{
    "model",        "n",          "image",           "images",         "image_url",
    "audio",        "video",      "attachments",     "functions",      "history",
    "chat_history", "contexts",   "documents",       "passage",        "prefix",
    "suffix",       "extra_body", "sampling_params", "stop_sequences", "repetition_penalty",
    "min_tokens",   "ignore_eos", "guided_json",     "thinking",       "reasoning"};
constexpr std::array<std::string_view, 8> prompt_names{
    "prompt", "text", "question", "input", "instruction", "prompts", "questions", "query"};
// In the order of Name.
constexpr std::array<std::string_view, 10> part_names{
    "messages", "conversations", "turns",          "body",         "params",
    "system",   "system_prompt", "system_message", "instructions", "context"};

// Indexes into row_names().
enum Name : std::uint8_t {
  messages,
  conversations,
  user_turns,
  body,
  params,
  first_system,
  context = first_system + 4,
  first_choice,
  first_prompt = first_choice + choice_names.size(),
  query = first_prompt + prompt_names.size() - 1,
  first_cap,
  first_setting = first_cap + cap_names.size(),
  first_unsent = first_setting + known_settings.size(),
  chosen_column = first_unsent + unsent_names.size(),
};

const std::vector<std::string_view>& usual_names() {
  static const std::vector<std::string_view> names = [] {
    std::vector<std::string_view> all;
    const auto add = [&](const auto&... lists) {
      (std::ranges::copy(lists, std::back_inserter(all)), ...);
    };
    add(part_names, choice_names, prompt_names, cap_names, known_settings, unsent_names);
    return all;
  }();
  return names;
}

class RowReading {
 public:
  RowReading(Table& table, const std::optional<std::string>& column)
      : table_(table), column_(column) {}

  UserPrompt read() && {
    const Json value = table_.value();
    if (value.is_string() || !table_.line_text().empty()) {
      reader_.add_user(value ? value.text() : table_.line_text());
    } else if (value.is_array()) {
      reader_.read_messages(value);
    } else {
      read_fields();
      name_unused();
    }
    return std::move(prompt_);
  }

 private:
  const Table::Field& use(std::size_t name) {
    used_.set(name);
    return table_[name];
  }

  // A field's JSON, or that which it holds as text. It lasts until the next call.
  Json json_at(std::size_t name) {
    thread_local JsonParser parser;
    const Table::Field& field = table_[name];
    return field.text.empty() ? field.json : parser.parse(field.text);
  }

  [[nodiscard]] std::optional<std::size_t> prompt_field() const {
    if (column_)
      return table_[chosen_column].present ? std::optional<std::size_t>(chosen_column)
                                           : std::nullopt;
    std::optional<std::size_t> found;
    for (std::size_t name = first_prompt; name < first_cap && found != first_prompt; ++name) {
      if (!table_[name].present || (found && name == query)) continue;
      if (found) {
        throw table_.error(fmt::format(R"(both "{}" and "{}" could be the prompt.)",
                                       usual_names()[*found], usual_names()[name]),
                           "Choose one with --prompt-column.");
      }
      found = name;
    }
    return found;
  }

  [[nodiscard]] Error no_prompt() const {
    for (const Name name : {messages, conversations, user_turns}) {
      if (column_ || !table_[name].present) continue;
      return table_.error(fmt::format("{} is not a list.", usual_names()[name]),
                          R"(Give a list such as [{"role": "user", "content": "Hello"}].)");
    }
    if (table_.value().has(column_.value_or("prompt")))
      return table_.error("the prompt is null.", "Fill it in, or remove the row.");
    return table_.error(
        fmt::format("there is no {} here; the fields are {}.",
                    column_ ? "\"" + *column_ + "\"" : "prompt", table_.field_names()),
        "Call it prompt, text, question, input or messages, or choose a field with "
        "--prompt-column.");
  }

  void read_fields() {
    for (const Name name : {body, params}) {
      if (column_ || !table_[name].json.is_object()) continue;
      read_batch_request(use(name).json);
      return;
    }
    for (std::size_t name = first_system; name < context; ++name) {
      if (table_[name].blank()) continue;
      reader_.add_system(table_[name].json.is_array() ? reader_.content_text(use(name).json)
                                                      : use(name).text);
      break;
    }
    read_prompt();
    if (!column_ && !prompt_.conversation) add_context_and_choices();
    read_row_cap();
    read_row_settings();
  }

  // Under these names a row may also hold something else, such as a count.
  Json list_at(Name name) {
    const Json list = column_ ? Json{} : json_at(name);
    if (!list.is_array()) return {};
    used_.set(name);
    return list;
  }

  void read_prompt() {
    if (const Json list = list_at(messages)) {
      reader_.read_messages(list);
    } else if (const Json conversation = list_at(conversations)) {
      reader_.read_conversation(conversation);
    } else if (const auto name = prompt_field()) {
      const Table::Field& field = use(*name);
      if (field.json.is_array()) {
        reader_.read_messages(field.json);
      } else if (field.json && !field.json.is_string()) {
        throw table_.error("the prompt is not text.", "Give a string, or a list of messages.");
      } else {
        reader_.add_user(field.text);
      }
    } else if (const Json turns = list_at(user_turns)) {
      reader_.read_user_turns(turns);
    } else {
      throw no_prompt();
    }
  }

  void add_context_and_choices() {
    Message& last = chat_.messages.back();
    if (last.role != Role::user || !last.original.empty()) return;
    // Messages are whole as they are, and a context beside them is a copy for the grader.
    if (const std::string_view passage = trim(table_[context].text);
        !passage.empty() && !used_[messages]) {
      last.text.append("\n\n").append(passage);
      used_.set(context);
    }
    for (char letter = 'A'; const std::string& choice : choices_in(table_, first_choice)) {
      last.text += fmt::format("\n{:c}. {}", letter++, choice);
      used_.set(first_choice).set(first_choice + 1);
    }
  }

  void read_row_cap() {
    for (std::size_t name = first_cap; name < first_setting && !prompt_.output_cap; ++name) {
      const Table::Field& field = table_[name];
      if (field.blank()) continue;
      const bool length = name >= first_cap + first_length;
      if (field.json && !length) {
        read_cap(usual_names()[name], field.json);
      } else if (const std::int64_t tokens = table_.count(name, Lengths::most_tokens);
                 tokens > 0 || !length) {
        prompt_.output_cap = std::max<std::int64_t>(tokens, 1);
      }
    }
  }

  void read_row_settings() {
    for (const std::optional<std::size_t>& place : table_.places()) {
      const std::size_t name = place.value_or(first_unsent);
      if (name < first_setting || name >= first_unsent) continue;
      const Table::Field& field = table_[name];
      if (!field.json && field.blank()) continue;
      const std::string_view setting = usual_names()[name];
      const std::optional<std::string> json =
          field.json && !field.json.is_string() ? field.json.dump() : text_as_json(name);
      // Files of results have a model's earlier answer under this name.
      if (!json || (setting == "prediction" && !json->starts_with('{'))) continue;
      used_.set(name);
      if (setting == "tools") read_tools(json_at(name));
      chat_.settings.push_back({std::string(setting), *json});
    }
  }

  // A cell has no type, and a spreadsheet respells its numbers and truth values. Nothing for text
  // under a name that takes none: such a column is about something else.
  std::optional<std::string> text_as_json(std::size_t name) {
    const std::string_view text = table_[name].text;
    const bool takes_text =
        is_among(usual_names()[name],
                 {"stop", "tool_choice", "reasoning_effort", "verbosity", "prompt_cache_key"});
    thread_local JsonParser parser;
    const Json json = parser.parse(text);
    const bool structured = !table_[name].json && (json.is_array() || json.is_object());
    if (takes_text && !structured) return json_string(text);
    if (json) return json.dump();
    if (const auto number = table_.number(name)) return fmt::format("{}", *number);
    return is_among(text, {"true", "false"}) ? std::optional(lower(text)) : std::nullopt;
  }

  void name_unused() {
    for (const std::optional<std::size_t>& place : table_.places()) {
      const std::size_t name = place.value_or(chosen_column);
      if (name == chosen_column || used_[name] || table_[name].blank()) continue;
      // Those that are left of these are counts, other caps, or columns that merely have a letter.
      const bool harmless =
          name == user_turns || (name >= first_cap && name < first_setting && prompt_.output_cap) ||
          (name >= first_choice + 2 && name < first_prompt) || usual_names()[name] == "prediction";
      if (!harmless) prompt_.unused.push_back(usual_names()[name]);
    }
  }

  void read_batch_request(Json request) {
    if (contains(member(table_.value(), "url").text(), "embeddings")) {
      throw table_.error("this request is for embeddings, which have no tokens to time.",
                         "Keep only chat, completions and Responses requests.");
    }
    reader_.add_system(reader_.content_text(member(request, "system")));
    reader_.add_system(member(request, "instructions").text());
    Json input = member(request, "messages");
    const bool whole_body = input && table_[body].present;
    for (const char* other : {"input", "prompt"}) {
      if (!input) input = member(request, other);
    }
    if (input.is_string()) {
      reader_.add_user(input.text());
    } else {
      reader_.read_messages(input);
    }
    read_batch_settings(request, whole_body);
    read_tools(member(request, "tools"));
  }

  void read_batch_settings(Json request, bool whole_body) {
    request.for_each_member([&](std::string_view name, Json value) {
      const auto named = [&](std::string_view known) { return same_name(known, name); };
      if (!value ||
          is_among(name, {"model", "messages", "system", "stream", "stream_options", "n"}))
        return;
      if (std::ranges::any_of(cap_names, named)) {
        read_cap(name, value);
      } else if (const auto* known = std::ranges::find_if(known_settings, named);
                 known != known_settings.end()) {
        chat_.settings.push_back({std::string(*known), value.dump()});
      } else if (whole_body) {
        chat_.settings.push_back({std::string(name), value.dump()});
      } else if (const auto* unsent = std::ranges::find_if(unsent_names, named);
                 unsent != unsent_names.end()) {
        prompt_.unused.push_back(*unsent);
      }
    });
  }

  void read_tools(Json tools) {
    tools.for_each_item([&](Json tool) {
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

  Table& table_;
  const std::optional<std::string>& column_;
  std::bitset<chosen_column + 1> used_;
  UserPrompt prompt_;
  Chat& chat_ = prompt_.chat;
  MessageReader reader_{table_, prompt_};
};

}  // namespace

std::vector<std::string_view> header_names(const std::optional<std::string>& column) {
  if (column) return {*column};
  std::vector<std::string_view> names(prompt_names.begin(), prompt_names.end());
  names.insert(names.end(), part_names.begin(), part_names.begin() + body);
  return names;
}

std::vector<std::string_view> row_names(const std::optional<std::string>& column) {
  std::vector<std::string_view> names = usual_names();
  if (!column) return names;
  // A chosen column may have one of those names, and must not lose to it.
  for (std::string_view& name : names) {
    if (same_name(name, *column)) name = "\1";
  }
  names.emplace_back(*column);
  return names;
}

UserPrompt read_prompt_row(Table& table, const std::optional<std::string>& column) {
  return RowReading(table, column).read();
}

}  // namespace tokenpace::loadgen
