// Reads a request in OpenAI's chat API into a CanonicalRequest.
#include <fmt/format.h>

#include "base/text.h"
#include "llm/dialect/anthropic/anthropic.h"
#include "llm/dialect/arguments.h"
#include "llm/dialect/openai_chat/openai_chat.h"

namespace tokenpace::llm::openai_chat {
namespace {

using Kind = Part::Kind;
using Choice = CanonicalRequest::Choice;

// The object under `name`, which may hold only the `known` members.
JsonSpan checked(JsonSpan holder, std::string_view name, std::string_view known) {
  const JsonSpan object = holder[name];
  allow_only(object.members(), name, known);
  return object;
}

Part read_linked(Kind kind, JsonSpan part, std::string_view name) {
  const JsonSpan link = checked(part, name, "url detail");
  Part media = media_at(kind, text_of(link.is_object() ? link["url"] : link, name));
  if (link["detail"].is("low")) media.detail = "low";
  if (link["detail"].is("high") || link["detail"].is("original")) media.detail = "high";
  return media;
}

Part read_file(JsonSpan file) {
  const std::string_view data = text_of(file["file_data"], "file.file_data");
  Part part = data.starts_with("data:")
                  ? media_at(Kind::document, data)
                  : Part{.kind = Kind::document, .text = data, .media_type = "application/pdf"};
  part.name = file["filename"].escaped();
  return part;
}

Part read_audio(JsonSpan audio, CanonicalRequest& ask) {
  const std::string_view format = text_of(audio["format"], "input_audio.format");
  return {.kind = Kind::audio,
          .text = text_of(audio["data"], "input_audio.data"),
          .media_type = ask.keep(fmt::format("audio/{}", format))};
}

// Mistral gives reasoning as a part, which holds parts of its own.
Part read_thinking_part(JsonSpan thinking, CanonicalRequest& ask) {
  std::string text(thinking.escaped());
  for (const JsonSpan inner : thinking.items()) text += inner["text"].escaped();
  return {.kind = Kind::thinking, .text = ask.keep(std::move(text))};
}

Part read_part(JsonSpan part, CanonicalRequest& ask) {
  const JsonSpan type = part["type"];
  if (type.is("text")) return {.text = text_of(part["text"], "a part's text")};
  if (type.is("refusal")) return {.text = text_of(part["refusal"], "a part's refusal")};
  if (type.is("thinking")) return read_thinking_part(part["thinking"], ask);
  if (type.is("image_url")) return read_linked(Kind::image, part, "image_url");
  if (type.is("audio_url")) return read_linked(Kind::audio, part, "audio_url");
  if (type.is("video_url")) return read_linked(Kind::video, part, "video_url");
  if (type.is("input_audio")) return read_audio(checked(part, "input_audio", "data format"), ask);
  if (!type.is("file")) refuse_kind("messages[].content[].type", type);
  return read_file(checked(part, "file", "file_data filename"));
}

void read_parts(JsonSpan content, std::vector<Part>& parts, CanonicalRequest& ask) {
  if (content.is_string()) {
    parts.push_back({.text = content.escaped()});
    return;
  }
  for (const JsonSpan part : list_of(content, "messages[].content")) {
    allow_only(part.members(), "messages[].content[]",
               "type text refusal thinking closed image_url audio_url video_url input_audio file "
               "annotations cache_control prompt_cache_breakpoint");
    parts.push_back(read_part(part, ask));
    parts.back().cache_control = part["cache_control"];
  }
}

Part read_function_call(JsonSpan function, std::string_view id) {
  const JsonSpan given = function["arguments"];
  const std::string text = given.text();
  std::string arguments(given.is_object() ? given.raw() : trim(text));
  if (arguments.empty()) arguments = "{}";
  if (!is_sound_object(arguments))
    throw Untranslatable("tool_calls[].function.arguments that are not a JSON object");
  return {.kind = Kind::call,
          .id = id,
          .name = text_of(function["name"], "tool_calls[].function.name"),
          .arguments = std::move(arguments)};
}

Part read_call(JsonSpan call) {
  const std::string_view id = text_of(call["id"], "tool_calls[].id");
  const JsonSpan custom = call["custom"];
  if (!custom && !call["function"]) refuse_kind("messages[].tool_calls[].type", call["type"]);
  Part part = custom ? Part{.kind = Kind::call,
                            .text = text_of(custom["input"], "tool_calls[].custom.input"),
                            .id = id,
                            .name = text_of(custom["name"], "tool_calls[].custom.name"),
                            .custom = true}
                     : read_function_call(call["function"], id);
  part.signature = call["extra_content"]["google"]["thought_signature"].escaped();
  part.signer = Api::gemini;
  return part;
}

// A function_call has no id, so it takes one from the place of the turn that answers it.
std::string_view function_call_id(CanonicalRequest& ask, std::size_t answering_turn) {
  return ask.keep(fmt::format("call_{}", answering_turn));
}

void read_answer(const JsonObject& message, CanonicalRequest& ask) {
  allow_only(message.members, "messages[]",
             "role name content refusal tool_calls function_call annotations parsed prefix "
             "reasoning reasoning_content reasoning_details thinking_blocks cache_control "
             "provider_specific_fields");
  std::vector<Part> parts;
  for (const JsonSpan block : list_of(message["thinking_blocks"], "messages[].thinking_blocks")) {
    const bool redacted = block["type"].is("redacted_thinking");
    parts.push_back({.kind = redacted ? Kind::redacted_thinking : Kind::thinking,
                     .text = block["thinking"].escaped(),
                     .signature = block[redacted ? "data" : "signature"].escaped(),
                     .signer = Api::anthropic});
  }
  for (const char* name : {"reasoning_content", "reasoning"}) {
    if (parts.empty() && !message[name].escaped().empty())
      parts.push_back({.kind = Kind::thinking, .text = message[name].escaped()});
  }
  read_parts(message["content"], parts, ask);
  read_parts(message["refusal"], parts, ask);
  for (const JsonSpan call : list_of(message["tool_calls"], "messages[].tool_calls"))
    parts.push_back(read_call(call));
  ask.add(true, std::move(parts));
  if (const JsonSpan function = message["function_call"])
    ask.add(true, {read_function_call(function, function_call_id(ask, ask.turns.size()))});
}

void read_result(const JsonObject& message, CanonicalRequest& ask) {
  allow_only(message.members, "messages[]", "role content tool_call_id name cache_control");
  Part result{.kind = Kind::result, .cache_control = message["cache_control"]};
  read_parts(message["content"], result.content, ask);
  ask.add(false, {});
  result.id = message["role"].is("tool")
                  ? text_of(message["tool_call_id"], "messages[].tool_call_id")
                  : function_call_id(ask, ask.turns.size() - 1);
  ask.add(false, {std::move(result)});
}

void read_message(const JsonObject& message, CanonicalRequest& ask) {
  const JsonSpan role = message["role"];
  ask.continues = message["prefix"].is_true();
  if (role.is("assistant")) {
    read_answer(message, ask);
  } else if (role.is("tool") || role.is("function")) {
    read_result(message, ask);
  } else {
    const bool system = role.is("system") || role.is("developer");
    if (!system && !role.is("user")) refuse_kind("messages[].role", role);
    allow_only(message.members, "messages[]", "role content name cache_control");
    if (!system) ask.add(false, {});
    std::vector<Part>& parts = system ? ask.system : ask.turns.back().parts;
    // No other API has a place for who is speaking.
    if (const std::string_view name = message["name"].escaped(); !name.empty())
      parts.push_back({.text = ask.keep(fmt::format("{}:", name))});
    read_parts(message["content"], parts, ask);
    if (message["cache_control"] && !parts.empty())
      parts.back().cache_control = message["cache_control"];
  }
}

Function read_function_tool(JsonSpan function) {
  allow_only(function.members(), "tools[].function", "name description parameters strict");
  return {text_of(function["name"], "tools[].function.name"), function["description"],
          function["parameters"], function["strict"]};
}

Function read_custom_tool(JsonSpan tool) {
  allow_only(tool.members(), "tools[].custom", "name description format");
  return {.name = text_of(tool["name"], "tools[].custom.name"),
          .description = tool["description"],
          .custom = true,
          .grammar = tool["format"]["grammar"]["definition"]};
}

void read_tools(const JsonObject& body, CanonicalRequest& ask) {
  for (const JsonSpan tool : list_of(body["tools"], "tools")) {
    const JsonSpan type = tool["type"];
    if (type && !type.is("function") && !type.is("custom")) {
      ask.hosted_tools.push_back(type.text());
      continue;
    }
    allow_only(tool.members(), "tools[]", "type function custom cache_control");
    ask.tools.push_back(type.is("custom") ? read_custom_tool(tool["custom"])
                                          : read_function_tool(tool["function"]));
    ask.tools.back().cache_control = tool["cache_control"];
  }
  const std::vector<JsonSpan> functions = list_of(body["functions"], "functions");
  for (const JsonSpan function : functions) ask.tools.push_back(read_function_tool(function));
  if (body["web_search_options"]) ask.hosted_tools.emplace_back("web_search");
  ask.one_call_at_most = body["parallel_tool_calls"].is_false() || !functions.empty();
}

std::string_view name_of_tool(JsonSpan tool) {
  const JsonSpan inner = tool["custom"] ? tool["custom"] : tool["function"];
  return (inner ? inner : tool)["name"].escaped();
}

void read_tool_choice(const JsonObject& body, CanonicalRequest& ask) {
  const char* name = body["tool_choice"] ? "tool_choice" : "function_call";
  JsonSpan choice = body[name];
  if (!choice) return;
  if (const JsonSpan allowed = choice["allowed_tools"]) {
    for (const JsonSpan tool : list_of(allowed["tools"], "allowed_tools.tools"))
      ask.allowed_tools.push_back(name_of_tool(tool));
    choice = ask.allowed_tools.empty() ? JsonSpan(R"("none")") : allowed["mode"];
  }
  ask.chosen_tool = name_of_tool(choice);
  if (!ask.chosen_tool.empty()) ask.choice = Choice::named;
  if (choice.is("auto")) ask.choice = Choice::automatic;
  if (choice.is("required") || choice.is("any")) ask.choice = Choice::required;
  if (choice.is("none")) ask.choice = Choice::none;
  if (ask.choice == Choice::unsaid) refuse_kind(name, choice);
}

void read_sampling(const JsonObject& body, CanonicalRequest& ask) {
  const auto take = [&](std::string_view name, bool asks_for_something = true) {
    if (body[name] && asks_for_something) ask.sampling.emplace_back(name, body[name]);
  };
  for (const char* name : {"temperature", "top_p", "seed"}) take(name);
  take("top_k", body["top_k"].number() != -1 && body["top_k"].number() != 0);
  for (const char* name : {"presence_penalty", "frequency_penalty", "min_p"})
    take(name, body[name].number() != 0);
  take("repetition_penalty", body["repetition_penalty"].number() != 1);
  take("verbosity", !body["verbosity"].is("medium"));
}

// Each provider and engine has added its own way to ask. An effort, where there is one, decides.
void read_reasoning(const JsonObject& body, CanonicalRequest& ask) {
  anthropic::read_thinking(body["thinking"], ask);
  const JsonSpan reasoning = body["reasoning"];
  allow_only(reasoning.members(), "reasoning", "effort max_tokens enabled exclude summary");
  const JsonSpan of_template = body["chat_template_kwargs"];
  allow_only(of_template.members(), "chat_template_kwargs", "enable_thinking thinking");
  for (const JsonSpan budget : {body["thinking_budget"], reasoning["max_tokens"]}) {
    if (!budget) continue;
    ask.thinking_budget = count_of(budget, "a thinking_budget or reasoning.max_tokens of");
    ask.effort = ask.thinking_budget == 0 ? "none" : anthropic::effort_for_budget(*budget.count());
  }
  for (const JsonSpan enabled : {body["enable_thinking"], reasoning, reasoning["enabled"],
                                 of_template["enable_thinking"], of_template["thinking"]}) {
    ask.thinks = ask.thinks || enabled.is_true();
    if (enabled.is_false()) ask.effort = "none";
  }
  for (const JsonSpan effort : {reasoning["effort"], body["reasoning_effort"]}) {
    if (effort) ask.effort = text_of(effort, "reasoning_effort");
  }
  if (!ask.effort.empty()) ask.thinks = ask.effort != "none";
  if (ask.effort == "default") ask.effort.clear();  // Groq's word for thinking at all
  if (!ask.thinks) ask.thinking_budget.reset();
}

void read_format(JsonSpan format, CanonicalRequest& ask) {
  const JsonSpan type = format["type"];
  if (!format || type.is("text")) return;
  if (!type.is("json_object") && !type.is("json_schema")) refuse_kind("response_format.type", type);
  allow_only(format.members(), "response_format", "type json_schema schema");
  const JsonSpan named = checked(format, "json_schema", "name description schema strict");
  ask.wants_json = true;
  ask.schema = named ? named["schema"] : format["schema"];  // llama.cpp takes the second
  ask.schema_name = named["name"];
  ask.schema_description = named["description"];
  ask.schema_strict = named["strict"];
}

// These are accepted so long as they ask for nothing.
void check_defaults(const JsonObject& body) {
  if (body["n"] && body["n"].number() != 1) refuse_kind("n", body["n"]);
  for (const char* name : {"logprobs", "top_logprobs", "safe_prompt", "echo", "ignore_eos"}) {
    if (body[name] && !body[name].is_false() && body[name].number() != 0)
      throw Untranslatable(name);
  }
  for (const JsonSpan modality : list_of(body["modalities"], "modalities")) {
    if (!modality.is("text")) refuse_kind("modalities[]", modality);
  }
}

}  // namespace

CanonicalRequest read_request(const JsonObject& body) {
  allow_only(body.members, "",
             "model messages stream max_tokens max_completion_tokens stop temperature top_p top_k "
             "min_p seed presence_penalty frequency_penalty repetition_penalty verbosity tools "
             "tool_choice parallel_tool_calls functions function_call web_search_options "
             "reasoning_effort reasoning thinking thinking_budget enable_thinking "
             "chat_template_kwargs response_format user safety_identifier continue_final_message "
             "add_generation_prompt n logprobs top_logprobs safe_prompt echo ignore_eos modalities "
             // These change no answer.
             "stream_options usage store metadata service_tier prediction prompt_cache_key "
             "prompt_cache_retention prompt_cache_options cache_prompt reasoning_format "
             "include_reasoning");
  check_defaults(body);
  CanonicalRequest ask;
  for (const JsonSpan message : list_of(body["messages"], "messages"))
    read_message({.members = message.members()}, ask);
  ask.continues = (ask.continues || body["continue_final_message"].is_true()) &&
                  !ask.turns.empty() && ask.turns.back().assistant;
  if (body["add_generation_prompt"].is_false() && !ask.continues)
    throw Untranslatable("add_generation_prompt");
  read_tools(body, ask);
  read_tool_choice(body, ask);
  ask.stream = body["stream"].is_true();
  // To llama.cpp, -1 is no cap.
  const char* cap = body["max_completion_tokens"] ? "max_completion_tokens" : "max_tokens";
  if (body[cap].number() != -1) ask.output_cap = count_of(body[cap], cap);
  ask.stops = body["stop"].is_string() ? std::vector{body["stop"]} : list_of(body["stop"], "stop");
  ask.user = body["safety_identifier"] ? body["safety_identifier"] : body["user"];
  read_sampling(body, ask);
  read_reasoning(body, ask);
  read_format(body["response_format"], ask);
  return ask;
}

}  // namespace tokenpace::llm::openai_chat
