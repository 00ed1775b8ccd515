// Reads a request in OpenAI's chat API into a CanonicalRequest.
#include "base/text.h"
#include "llm/dialect/arguments.h"
#include "llm/dialect/openai_chat/openai_chat.h"

namespace tokenpace::llm::openai_chat {
namespace {

using Kind = Part::Kind;

Part media_at(Kind kind, std::string_view url) {
  constexpr std::string_view scheme = "data:";
  constexpr std::string_view encoding = ";base64,";
  if (!url.starts_with(scheme)) return {.kind = kind, .url = url};
  const std::size_t at = url.find(encoding);
  if (at == std::string_view::npos) throw Untranslatable("a data: URL that is not in base64");
  return {.kind = kind,
          .text = url.substr(at + encoding.size()),
          .media_type = url.substr(scheme.size(), url.find(';') - scheme.size())};
}

Part read_part(JsonSpan part) {
  const JsonSpan type = part["type"];
  if (type.is("text")) return {.text = text_of(part["text"], "a part's text")};
  if (type.is("refusal")) return {.text = text_of(part["refusal"], "a part's refusal")};
  if (type.is("image_url")) {
    const JsonSpan image = part["image_url"];
    return media_at(Kind::image,
                    text_of(image.is_object() ? image["url"] : image, "image_url.url"));
  }
  if (!type.is("file")) refuse_kind("messages[].content[].type", type);
  allow_only(part["file"].members(), "messages[].content[].file", "file_data filename");
  const std::string_view data = text_of(part["file"]["file_data"], "file.file_data");
  if (data.starts_with("data:")) return media_at(Kind::document, data);
  return {.kind = Kind::document, .text = data, .media_type = "application/pdf"};
}

void read_content(JsonSpan content, std::vector<Part>& parts) {
  if (content.is_string()) {
    parts.push_back({.text = content.escaped()});
    return;
  }
  for (const JsonSpan part : list_of(content, "messages[].content")) {
    parts.push_back(read_part(part));
    parts.back().cache_control = part["cache_control"];
  }
}

Part read_call(JsonSpan call) {
  const JsonSpan function = call["function"];
  if (!function) refuse_kind("messages[].tool_calls[].type", call["type"]);
  const JsonSpan given = function["arguments"];
  const std::string text = given.text();
  std::string arguments(given.is_object() ? given.raw() : trim(text));
  if (arguments.empty()) arguments = "{}";
  if (!is_sound_object(arguments))
    throw Untranslatable("tool_calls[].function.arguments that are not a JSON object");
  return {.kind = Kind::call,
          .id = text_of(call["id"], "tool_calls[].id"),
          .name = text_of(function["name"], "tool_calls[].function.name"),
          .arguments = std::move(arguments),
          .signature = call["extra_content"]["google"]["thought_signature"].escaped(),
          .signer = Api::gemini};
}

std::vector<Part> read_answer(JsonSpan message) {
  allow_only(message.members(), "messages[]",
             "role content refusal tool_calls annotations parsed reasoning reasoning_content "
             "thinking_blocks");
  std::vector<Part> parts;
  for (const JsonSpan block : list_of(message["thinking_blocks"], "messages[].thinking_blocks")) {
    const bool redacted = block["type"].is("redacted_thinking");
    parts.push_back({.kind = redacted ? Kind::redacted_thinking : Kind::thinking,
                     .text = block["thinking"].escaped(),
                     .signature = block[redacted ? "data" : "signature"].escaped(),
                     .signer = Api::anthropic});
  }
  read_content(message["content"] ? message["content"] : message["refusal"], parts);
  for (const JsonSpan call : list_of(message["tool_calls"], "messages[].tool_calls"))
    parts.push_back(read_call(call));
  return parts;
}

void read_message(JsonSpan message, CanonicalRequest& ask) {
  const JsonSpan role = message["role"];
  if (role.is("assistant")) {
    ask.add(true, read_answer(message));
    return;
  }
  const bool system = role.is("system") || role.is("developer");
  if (!system && !role.is("user") && !role.is("tool")) refuse_kind("messages[].role", role);
  allow_only(message.members(), "messages[]",
             role.is("tool") ? "role content tool_call_id name" : "role content");
  std::vector<Part> parts;
  read_content(message["content"], system ? ask.system : parts);
  if (role.is("tool")) {
    ask.add(false, {{.kind = Kind::result,
                     .id = text_of(message["tool_call_id"], "messages[].tool_call_id"),
                     .content = std::move(parts)}});
  } else if (!system) {
    ask.add(false, std::move(parts));
  }
}

void read_tools(const JsonObject& body, CanonicalRequest& ask) {
  for (const JsonSpan tool : list_of(body["tools"], "tools")) {
    if (!tool["type"].is("function")) refuse_kind("tools[].type", tool["type"]);
    const JsonSpan function = tool["function"];
    ask.tools.push_back({text_of(function["name"], "tools[].function.name"),
                         function["description"], function["parameters"], function["strict"],
                         tool["cache_control"]});
  }
  ask.one_call_at_most = body["parallel_tool_calls"].is_false();
  const JsonSpan choice = body["tool_choice"];
  if (!choice) return;
  ask.chosen_tool = choice["function"]["name"].escaped();
  if (!ask.chosen_tool.empty()) ask.choice = CanonicalRequest::Choice::named;
  if (choice.is("auto")) ask.choice = CanonicalRequest::Choice::automatic;
  if (choice.is("required")) ask.choice = CanonicalRequest::Choice::required;
  if (choice.is("none")) ask.choice = CanonicalRequest::Choice::none;
  if (ask.choice == CanonicalRequest::Choice::unsaid) refuse_kind("tool_choice", choice);
}

void read_settings(const JsonObject& body, CanonicalRequest& ask) {
  ask.stream = body["stream"].is_true();
  const char* cap = body["max_completion_tokens"] ? "max_completion_tokens" : "max_tokens";
  ask.output_cap = count_of(body[cap], cap);
  ask.stops = body["stop"].is_string() ? std::vector{body["stop"]} : list_of(body["stop"], "stop");
  for (const std::string_view name :
       {"temperature", "top_p", "top_k", "seed", "presence_penalty", "frequency_penalty"}) {
    const JsonSpan value = body[name];
    if (value && (!name.ends_with("penalty") || value.number() != 0))
      ask.sampling.emplace_back(name, value);
  }
  if (const JsonSpan effort = body["reasoning_effort"])
    ask.effort = text_of(effort, "reasoning_effort");
  ask.thinks = !ask.effort.empty() && ask.effort != "none";
  ask.user = body["safety_identifier"] ? body["safety_identifier"] : body["user"];

  const JsonSpan format = body["response_format"];
  ask.schema = format["json_schema"]["schema"];
  ask.wants_json = ask.schema || format["type"].is("json_object");
  if (format && !ask.wants_json && !format["type"].is("text"))
    refuse_kind("response_format.type", format["type"]);
}

// These are accepted so long as they ask for nothing.
void check_defaults(const JsonObject& body) {
  if (body["n"] && body["n"].number() != 1) refuse_kind("n", body["n"]);
  for (const char* name : {"logprobs", "store"}) {
    if (body[name] && !body[name].is_false()) throw Untranslatable(name);
  }
  for (const JsonSpan modality : list_of(body["modalities"], "modalities")) {
    if (!modality.is("text")) refuse_kind("modalities[]", modality);
  }
}

}  // namespace

CanonicalRequest read_request(const JsonObject& body) {
  allow_only(body.members, "",
             "model messages stream stream_options max_tokens max_completion_tokens stop "
             "temperature top_p "
             "top_k seed presence_penalty frequency_penalty tools tool_choice parallel_tool_calls "
             "reasoning_effort response_format user safety_identifier n logprobs store modalities "
             "metadata service_tier prompt_cache_key prompt_cache_retention");
  check_defaults(body);
  CanonicalRequest ask;
  for (const JsonSpan message : list_of(body["messages"], "messages")) read_message(message, ask);
  read_tools(body, ask);
  read_settings(body, ask);
  return ask;
}

}  // namespace tokenpace::llm::openai_chat
