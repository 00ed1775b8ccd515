// Reads a request in Gemini's API into a CanonicalRequest.
#include <fmt/format.h>

#include "base/text.h"
#include "llm/dialect/gemini/fields.h"
#include "llm/dialect/gemini/gemini.h"
#include "llm/dialect/gemini/schema.h"
#include "llm/dialect/strict_schema.h"

namespace tokenpace::llm::gemini {
namespace {

// A schema that may be given in either of two forms.
JsonSpan schema_from(JsonSpan json_schema, JsonSpan open_api, bool closed, CanonicalRequest& ask) {
  if (json_schema || !open_api) return json_schema;
  return JsonSpan(ask.keep(as_json_schema(open_api, closed)));
}

Function read_declaration(JsonSpan item, bool strict, CanonicalRequest& ask) {
  const Fields declared(item, "functionDeclarations[]",
                        "name description parameters parametersJsonSchema response "
                        "responseJsonSchema behavior");
  if (const JsonSpan behavior = declared["behavior"];
      !is_unset(behavior) && !behavior.is("BLOCKING"))
    refuse_kind("functionDeclarations[].behavior", behavior);
  Function tool{text_of(declared["name"], "functionDeclarations[].name"), declared["description"],
                schema_from(declared["parametersJsonSchema"], declared["parameters"], strict, ask)};
  if (strict) tool.strict = JsonSpan("true");
  // A model reads it, and no other API has a place for it.
  if (const JsonSpan result =
          schema_from(declared["responseJsonSchema"], declared["response"], false, ask)) {
    const std::string text = fmt::format("{}\n\nIts result has this JSON schema: {}",
                                         tool.description.text(), result.raw());
    tool.description = JsonSpan(ask.keep(json_string(trim(text))));
  }
  return tool;
}

// Returns whether calls must fit their schemas. Its other members only steer hosted tools.
bool read_tool_config(JsonSpan item, CanonicalRequest& ask) {
  using Choice = CanonicalRequest::Choice;
  const Fields config(item, "toolConfig",
                      "functionCallingConfig retrievalConfig includeServerSideToolInvocations");
  const Fields calling(config["functionCallingConfig"], "functionCallingConfig",
                       "mode allowedFunctionNames streamFunctionCallArguments");
  const std::string mode = lower(calling["mode"].text());
  if (mode == "auto" || mode == "validated") ask.choice = Choice::automatic;
  if (mode == "any") ask.choice = Choice::required;
  if (mode == "none") ask.choice = Choice::none;
  if (ask.choice == Choice::unsaid && !is_unset(calling["mode"]))
    refuse_kind("functionCallingConfig.mode", calling["mode"]);
  for (const JsonSpan name : repeated(calling["allowedFunctionNames"]))
    ask.allowed_tools.push_back(text_of(name, "allowedFunctionNames[]"));
  if (ask.choice == Choice::required && ask.allowed_tools.size() == 1) {
    ask.choice = Choice::named;
    ask.chosen_tool = ask.allowed_tools.front();
    ask.allowed_tools.clear();
  }
  return mode == "validated";
}

void read_tools(const Fields& request, CanonicalRequest& ask) {
  const bool strict = read_tool_config(request["toolConfig"], ask);
  for (const JsonSpan tool : repeated(request["tools"])) {
    if (!tool.is_object()) refuse_kind("tools[]", tool);
    for (const auto& [name, value] : tool.members()) {
      if (is_named(name, "functionDeclarations")) {
        for (const JsonSpan each : repeated(value))
          ask.tools.push_back(read_declaration(each, strict, ask));
      } else if (value && value.raw() != "[]") {
        ask.hosted_tools.push_back(in_camel_case(name.text()));
      }
    }
  }
}

void read_sampling(const Fields& config, CanonicalRequest& ask) {
  for (const std::string_view name :
       {"temperature", "top_p", "top_k", "seed", "presence_penalty", "frequency_penalty"}) {
    const std::string own = in_camel_case(name);
    JsonSpan value = config[own];
    if (!value || (name.ends_with("penalty") && value.number() == 0)) continue;
    if (!value.number()) refuse_kind("generationConfig." + own, value);
    // Python's SDK writes it as 40.0, which others refuse.
    if (name == "top_k" && value.count())
      value = JsonSpan(ask.keep(std::to_string(*value.count())));
    ask.sampling.emplace_back(name, value);
  }
}

void read_media_type(JsonSpan type, CanonicalRequest& ask) {
  const std::string name = lower(type.text());
  if (is_one_of(name, {"application/json", "application_json"})) {
    ask.wants_json = true;
  } else if (!is_unset(type) && !is_one_of(name, {"", "text/plain", "text_plain"})) {
    refuse_kind("generationConfig.responseMimeType", type);
  }
}

void read_format(const Fields& config, CanonicalRequest& ask) {
  read_media_type(config["responseMimeType"], ask);
  ask.schema = schema_from(config["responseJsonSchema"], config["responseSchema"], true, ask);
  for (const JsonSpan format : repeated(config["responseFormat"])) {
    const Fields text(Fields(format, "responseFormat", "text")["text"], "responseFormat.text",
                      "mimeType schema jsonSchema");
    read_media_type(text["mimeType"], ask);
    for (const JsonSpan schema : {text["schema"], text["jsonSchema"]}) {
      if (schema) ask.schema = schema;
    }
  }
  if (!ask.schema) return;
  ask.wants_json = true;
  // OpenAI refuses to be strict about any other.
  ask.schema_strict = JsonSpan(is_strict(ask.schema) ? "true" : "false");
}

void read_thinking(JsonSpan item, CanonicalRequest& ask) {
  const Fields thinking(item, "thinkingConfig", "includeThoughts thinkingBudget thinkingLevel");
  const JsonSpan budget = thinking["thinkingBudget"];
  if (budget && budget.number() != -1 && count_of(budget, "thinkingConfig.thinkingBudget") > 0)
    ask.thinking_budget = budget.count();
  const std::optional<std::string> effort = effort_in(item);
  ask.effort = effort.value_or("");
  ask.thinks = effort && effort != "none";
  if (!is_unset(thinking["thinkingLevel"]) &&
      !is_one_of(ask.effort, {"minimal", "low", "medium", "high", "xhigh"}))
    refuse_kind("thinkingConfig.thinkingLevel", thinking["thinkingLevel"]);
}

// These are accepted so long as they ask for nothing.
void check_defaults(const Fields& request, const Fields& config) {
  if (count_of(config["candidateCount"], "generationConfig.candidateCount") > 1)
    refuse_kind("generationConfig.candidateCount", config["candidateCount"]);
  if (count_of(config["logprobs"], "generationConfig.logprobs") > 0)
    throw Untranslatable("generationConfig.logprobs");
  for (const JsonSpan modality : repeated(config["responseModalities"])) {
    if (!is_unset(modality) && lower(modality.text()) != "text")
      refuse_kind("generationConfig.responseModalities[]", modality);
  }
  for (const JsonSpan setting : repeated(request["safetySettings"])) {
    const JsonSpan threshold =
        Fields(setting, "safetySettings[]", "category method threshold")["threshold"];
    if (!is_unset(threshold) && !is_one_of(lower(threshold.text()), {"off", "block_none"}))
      refuse_kind("safetySettings[].threshold", threshold);
  }
}

}  // namespace

CanonicalRequest read_request(const JsonObject& body) {
  const Fields request = request_in(body);
  request.allow_only("",
                     "model contents systemInstruction tools toolConfig generationConfig "
                     "safetySettings labels serviceTier store cacheControl");
  const Fields config(request["generationConfig"], "generationConfig",
                      "maxOutputTokens stopSequences temperature topP topK seed presencePenalty "
                      "frequencyPenalty responseMimeType responseSchema responseJsonSchema "
                      "responseFormat thinkingConfig mediaResolution candidateCount logprobs "
                      "responseModalities");
  check_defaults(request, config);
  CanonicalRequest ask{
      .output_cap = count_of(config["maxOutputTokens"], "generationConfig.maxOutputTokens"),
      .stops = repeated(config["stopSequences"])};
  read_contents(request["systemInstruction"], request["contents"],
                detail_of(config["mediaResolution"]), ask);
  ask.continues = !ask.turns.empty() && ask.turns.back().assistant;
  read_tools(request, ask);
  read_sampling(config, ask);
  read_format(config, ask);
  read_thinking(config["thinkingConfig"], ask);
  return ask;
}

}  // namespace tokenpace::llm::gemini
