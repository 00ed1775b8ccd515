// Reads a request in OpenAI's Responses API into a CanonicalRequest.
#include <fmt/format.h>

#include "base/text.h"
#include "llm/dialect/arguments.h"
#include "llm/dialect/openai_responses/openai_responses.h"
#include "llm/dialect/openai_responses/tools.h"

namespace tokenpace::llm::openai_responses {
namespace {

constexpr std::string_view parts_path = "input[].content[]";

[[noreturn]] void refuse_stored(const std::string& what) {
  throw Untranslatable(what,
                       "Give the route store_responses = {}, or have the client send the whole "
                       "conversation, with store set to false.");
}

Part read_image(const JsonObject& part) {
  allow_only(part.members, parts_path, "type image_url detail prompt_cache_breakpoint");
  Part image = media_at(Part::Kind::image, text_of(part["image_url"], "image_url"));
  if (part["detail"].is("low")) image.detail = "low";
  if (part["detail"].is("high") || part["detail"].is("original")) image.detail = "high";
  return image;
}

Part read_file(const JsonObject& part) {
  allow_only(part.members, parts_path,
             "type file_data file_url filename detail prompt_cache_breakpoint");
  const char* source = part["file_url"] ? "file_url" : "file_data";
  Part file = media_at(Part::Kind::document, text_of(part[source], source));
  if (!part["file_url"] && file.media_type.empty())
    file = {.kind = file.kind, .text = file.url, .media_type = "application/pdf"};
  file.name = part["filename"].escaped();
  return file;
}

Part read_audio(const JsonObject& part) {
  allow_only(part.members, parts_path, "type audio_url format prompt_cache_breakpoint");
  allow_only(part["format"].members(), "input[].content[].format", "type");
  Part audio = media_at(Part::Kind::audio, text_of(part["audio_url"], "audio_url"));
  if (const JsonSpan type = part["format"]["type"]) audio.media_type = text_of(type, "format.type");
  return audio;
}

Part read_part(const JsonObject& part) {
  const JsonSpan type = part["type"];
  if (type.is("input_image")) return read_image(part);
  if (type.is("input_file")) return read_file(part);
  if (type.is("input_audio")) return read_audio(part);
  const bool refusal = type.is("refusal");
  if (!refusal && !type.is("input_text") && !type.is("output_text") && !type.is("text"))
    refuse_kind("input[].content[].type", type);
  // The Python SDK adds `parsed`, which repeats the text.
  allow_only(
      part.members, parts_path,
      refusal ? "type refusal" : "type text annotations logprobs parsed prompt_cache_breakpoint");
  return {.text = text_of(part[refusal ? "refusal" : "text"], "a part's text")};
}

std::vector<Part> read_content(JsonSpan content) {
  if (content.is_string()) return {{.text = content.escaped()}};
  std::vector<Part> parts;
  for (const JsonSpan part : list_of(content, "input[].content"))
    parts.push_back(read_part(scanned(part)));
  return parts;
}

// Any item may also have these, which no model reads. The last two are added by Codex and by the
// OpenAI Agents SDK.
void allow_in_item(const JsonObject& item, std::string_view known) {
  allow_only(item.members, "input[]",
             fmt::format("{} type id status created_by "
                         "internal_chat_message_metadata_passthrough provider_data",
                         known));
  if (item["caller"] && !item["caller"]["type"].is("direct"))
    refuse_kind("input[].caller.type", item["caller"]["type"]);
  if (item["async"].is_true()) throw Untranslatable("input[].async");
}

void read_message(const JsonObject& item, CanonicalRequest& ask) {
  allow_in_item(item, "role content phase");
  const JsonSpan role = item["role"];
  std::vector<Part> parts = read_content(item["content"]);
  if (role.is("user") || role.is("assistant")) {
    ask.add(role.is("assistant"), std::move(parts));
    return;
  }
  if (!role.is("system") && !role.is("developer")) refuse_kind("input[].role", role);
  // Other APIs' system prompts hold text alone.
  for (Part& part : parts) {
    if (part.is_media()) {
      ask.add(false, {std::move(part)});
    } else {
      ask.system.push_back(std::move(part));
    }
  }
}

void read_reasoning_item(const JsonObject& item, CanonicalRequest& ask) {
  allow_in_item(item, "summary content encrypted_content");
  std::vector<Part> texts;
  for (const JsonSpan part : list_of(item[item["content"].items().empty() ? "summary" : "content"],
                                     "a reasoning item's text"))
    texts.push_back({.text = text_of(part["text"], "a reasoning item's text")});
  ask.add(true, {{.kind = Part::Kind::thinking,
                  .text = ask.keep(joined_text(texts)),
                  .signature = item["encrypted_content"].escaped()}});
}

// An agent answers a model's broken arguments with an error, and goes on. Other APIs take only an
// object, and a refusal would end that conversation.
std::string arguments_of(JsonSpan given) {
  const std::string text = given.is_string() ? given.text() : std::string(given.raw());
  if (!given || trim(text).empty()) return "{}";
  if (is_sound_object(trim(text))) return std::string(trim(text));
  return fmt::format(R"({{"invalid_json":{}}})", given.raw());
}

void read_call(const JsonObject& item, bool custom, CanonicalRequest& ask) {
  allow_in_item(item, custom ? "call_id name namespace caller async input"
                             : "call_id name namespace caller async arguments parsed_arguments");
  ask.add(true, {{.kind = Part::Kind::call,
                  .text = custom ? text_of(item["input"], "input[].input") : "",
                  .id = text_of(item["call_id"], "input[].call_id"),
                  .name = text_of(item["name"], "input[].name"),
                  .arguments = arguments_of(item["arguments"]),
                  .space = namespace_of(item["namespace"]),
                  .custom = custom}});
}

void read_result(const JsonObject& item, CanonicalRequest& ask) {
  allow_in_item(item, "call_id output name namespace caller");
  std::vector<Part> content = read_content(item["output"]);
  // The API lets a tool speak without having been called.
  if (!item["call_id"]) {
    ask.add(false, std::move(content));
    return;
  }
  ask.add(false, {{.kind = Part::Kind::result,
                   .id = text_of(item["call_id"], "input[].call_id"),
                   .content = std::move(content)}});
}

void read_built_in_call(const JsonObject& item, const BuiltInTool& tool, CanonicalRequest& ask) {
  allow_in_item(item, fmt::format("call_id caller environment execution {}", tool.arguments));
  ask.add(true, {{.kind = Part::Kind::call,
                  .id = text_of(item["call_id"], "input[].call_id"),
                  .name = tool.type,
                  .arguments = arguments_of(item[tool.arguments]),
                  .space = built_in_space}});
}

void read_built_in_result(const JsonObject& item, CanonicalRequest& ask) {
  allow_in_item(item, "call_id caller execution output max_output_length tools");
  const JsonSpan output = item["tools"] ? item["tools"] : item["output"];
  std::string_view text = output.escaped();
  if (output && !output.is_string()) text = JsonSpan(ask.keep(json_string(output.raw()))).escaped();
  // A local shell's result has its call's id in `id`.
  ask.add(false, {{.kind = Part::Kind::result,
                   .id = text_of(item[item["call_id"] ? "call_id" : "id"], "input[].call_id"),
                   .failed = item["status"].is("failed"),
                   .content = {{.text = output ? text : item["status"].escaped()}}}});
}

void read_effort(JsonSpan effort, CanonicalRequest& ask) {
  if (!effort) return;
  ask.effort = text_of(effort, "reasoning.effort");
  ask.thinks = ask.effort != "none";
}

void read_format(JsonSpan format, CanonicalRequest& ask) {
  if (!format) return;
  allow_only(format.members(), "text.format", "type name description schema strict");
  const JsonSpan type = format["type"];
  ask.wants_json = type.is("json_object") || type.is("json_schema");
  if (!ask.wants_json && !type.is("text")) refuse_kind("text.format.type", type);
  ask.schema = format["schema"];
  if (type.is("json_schema") && !ask.schema) refuse_kind("text.format.schema", ask.schema);
  ask.schema_name = format["name"];
  ask.schema_description = format["description"];
  ask.schema_strict = format["strict"];
}

void read_update(const JsonObject& item, CanonicalRequest& ask) {
  allow_in_item(item, "reasoning text");
  allow_only(item["reasoning"].members(), "input[].reasoning", "effort");
  allow_only(item["text"].members(), "input[].text", "format");
  read_effort(item["reasoning"]["effort"], ask);
  read_format(item["text"]["format"], ask);
}

// An item that belongs to a tool which OpenAI defines. `hosted` gets those that a provider ran.
void read_tool_item(const JsonObject& item, CanonicalRequest& ask,
                    std::vector<std::string>& hosted) {
  const std::string_view type = item["type"].escaped();
  const std::string_view name =
      type == "tool_search_output" ? "tool_search" : type.substr(0, type.rfind("_call"));
  if (const BuiltInTool* tool = name == type ? nullptr : built_in_tool(name)) {
    add_tools(item["tools"], ask);
    if (name == "tool_search" && !item["execution"].is("client")) return;
    if (type.ends_with("_call")) {
      read_built_in_call(item, *tool, ask);
    } else {
      read_built_in_result(item, ask);
    }
  } else if (type.starts_with("mcp_")) {
    hosted.emplace_back("mcp");
  } else if (is_one_of(name, {"web_search", "file_search", "code_interpreter", "image_generation",
                              "clock"})) {
    hosted.emplace_back(name);
  } else {
    refuse_kind("input[].type", item["type"]);
  }
}

void read_item(const JsonObject& item, CanonicalRequest& ask, std::vector<std::string>& hosted) {
  const JsonSpan type = item["type"];
  if (type.is("item_reference") || (!type && !item["role"] && item["id"]))
    refuse_stored(R"(input[].type "item_reference")");
  if (!type || type.is("message")) {
    read_message(item, ask);
  } else if (type.is("reasoning")) {
    read_reasoning_item(item, ask);
  } else if (type.is("function_call") || type.is("custom_tool_call")) {
    read_call(item, type.is("custom_tool_call"), ask);
  } else if (type.is("function_call_output") || type.is("custom_tool_call_output")) {
    read_result(item, ask);
  } else if (type.is("additional_tools")) {
    allow_in_item(item, "role tools");
    add_tools(item["tools"], ask);
  } else if (type.is("configuration_update")) {
    read_update(item, ask);
  } else if (type.is("current_time_reminder")) {
    allow_in_item(item, "current_time");
    const std::string_view time = text_of(item["current_time"], "input[].current_time");
    ask.add(false, {{.text = ask.keep(fmt::format("The current time is {}.", time))}});
  } else {
    read_tool_item(item, ask, hosted);
  }
}

void read_settings(const JsonObject& body, CanonicalRequest& ask) {
  ask.stream = body["stream"].is_true();
  ask.output_cap = count_of(body["max_output_tokens"], "max_output_tokens");
  ask.one_call_at_most = body["parallel_tool_calls"].is_false();
  ask.user = body["safety_identifier"] ? body["safety_identifier"] : body["user"];
  for (const std::string_view name :
       {"temperature", "top_p", "top_k", "seed", "presence_penalty", "frequency_penalty"}) {
    const JsonSpan value = body[name];
    if (value && (!name.ends_with("penalty") || value.number() != 0))
      ask.sampling.emplace_back(name, value);
  }
  const JsonSpan reasoning = body["reasoning"];
  allow_only(reasoning.members(), "reasoning", "effort summary generate_summary context mode");
  read_effort(reasoning["effort"], ask);

  const JsonSpan text = body["text"];
  allow_only(text.members(), "text", "format verbosity");
  read_format(text["format"], ask);
  if (const JsonSpan verbosity = text["verbosity"]; verbosity && !verbosity.is("medium"))
    ask.sampling.emplace_back("verbosity", verbosity);
}

void allow_values(JsonSpan value, std::string_view where,
                  std::initializer_list<std::string_view> allowed) {
  if (value && !is_one_of(value.is_string() ? value.escaped() : value.raw(), allowed))
    refuse_kind(where, value);
}

// These are accepted so long as they ask for nothing that another API lacks.
void check_options(const JsonObject& body) {
  if (body["previous_response_id"] && !body["previous_response_id"].is(""))
    refuse_stored("previous_response_id");
  if (body["background"] && !body["background"].is_false()) throw Untranslatable("background");
  allow_values(body["top_logprobs"], "top_logprobs", {"0"});
  allow_values(body["truncation"], "truncation", {"auto", "disabled"});
  allow_values(body["reasoning"]["mode"], "reasoning.mode", {"standard"});
  allow_values(body["prompt_cache_options"]["prewarm"], "prompt_cache_options.prewarm", {"false"});
  allow_only(body["access_programs"].members(), "access_programs", "cyber");
  allow_values(body["access_programs"]["cyber"], "access_programs.cyber", {"standard"});
  allow_only(body["image"].members(), "image", "context_compression");
  allow_values(body["image"]["context_compression"], "image.context_compression",
               {"auto", "disabled"});
  // The others add to the items of hosted tools, or ask for signatures, which are always given.
  for (const JsonSpan extra : list_of(body["include"], "include")) {
    if (extra.is("message.output_text.logprobs")) refuse_kind("include[]", extra);
  }
}

}  // namespace

CanonicalRequest read_request(const JsonObject& body) {
  allow_only(body.members, "",
             "model input instructions stream max_output_tokens temperature top_p top_k seed "
             "presence_penalty frequency_penalty tools tool_choice parallel_tool_calls reasoning "
             "text user safety_identifier previous_response_id background top_logprobs truncation "
             "access_programs image include store stream_options metadata client_metadata "
             "service_tier prompt_cache_key prompt_cache_retention prompt_cache_options "
             "storage_routing max_tool_calls context_management");
  check_options(body);
  CanonicalRequest ask;
  read_settings(body, ask);
  add_tools(body["tools"], ask);
  if (const JsonSpan instructions = body["instructions"])
    ask.system.push_back({.text = text_of(instructions, "instructions")});
  std::vector<std::string> hosted_in_history;
  if (const JsonSpan input = body["input"]; input.is_string()) {
    ask.add(false, read_content(input));
  } else {
    for (const JsonSpan item : list_of(input, "input"))
      read_item(scanned(item), ask, hosted_in_history);
  }
  read_tool_choice(body["tool_choice"], ask);
  ask.hosted_tools.insert(ask.hosted_tools.end(), hosted_in_history.begin(),
                          hosted_in_history.end());
  return ask;
}

}  // namespace tokenpace::llm::openai_responses
