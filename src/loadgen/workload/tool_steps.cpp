#include "loadgen/workload/tool_steps.h"

#include <fmt/format.h>

#include <utility>

#include "base/json_writer.h"
#include "loadgen/workload/synthetic.h"
#include "model/step_tool.h"

namespace tokenpace::loadgen {

// As for a prompt from a file, OpenAI's chat API is sent `settings` and each message's `original`.
void offer_step_tool(Chat& chat, std::optional<std::uint64_t> salt) {
  if (!chat.tools.empty()) return;
  const Tool& tool = chat.tools.emplace_back(
      Tool{.name = std::string(step_tool_name),
           .description = (salt ? salt_text(*salt) + " " : "").append(step_tool_description),
           .schema = R"({"type":"object","properties":{"summary":{"type":"string"}}})"});
  std::erase_if(chat.settings, [](const BodyField& field) { return field.name == "tools"; });
  JsonWriter json(chat.settings.emplace_back(BodyField{"tools", ""}).json);
  json.begin_array().begin_object().text("type", "function").key("function").begin_object();
  json.text("name", tool.name).text("description", tool.description);
  json.key("parameters").raw(tool.schema).end_object().end_object().end_array();
}

void add_tool_step(Chat& chat, std::string reply, std::string result) {
  // Mistral takes only ids of nine letters and digits.
  const ToolCall call{.id = fmt::format("s{:08}", chat.messages.size()),
                      .name = chat.tools.front().name};

  Message asks{.role = Role::assistant, .text = std::move(reply), .calls = {call}};
  JsonWriter json(asks.original);
  json.begin_object().field("role", asks.role).text("content", asks.text);
  json.key("tool_calls").begin_array().begin_object().text("id", call.id).text("type", "function");
  json.key("function").begin_object().text("name", call.name).text("arguments", call.arguments);
  json.end_object().end_object().end_array().end_object();
  chat.messages.push_back(std::move(asks));

  Message answers{.role = Role::tool, .text = std::move(result), .answers = call};
  JsonWriter answer(answers.original);
  answer.begin_object().field("role", answers.role).text("tool_call_id", call.id);
  answer.text("content", answers.text).end_object();
  chat.messages.push_back(std::move(answers));
}

}  // namespace tokenpace::loadgen
