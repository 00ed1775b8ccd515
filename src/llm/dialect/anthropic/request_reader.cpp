// Reads a request in Anthropic's Messages API into a CanonicalRequest.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "llm/dialect/anthropic/anthropic.h"

namespace tokenpace::llm::anthropic {
namespace {

using Kind = Part::Kind;

// Refuses a member unless it is absent or has the value that asks for nothing.
void expect_default(JsonSpan value, std::string_view where, std::string_view usual) {
  if (value && !value.is(usual)) refuse_kind(where, value);
}

// Every tool is offered from the start, so a search among them has nothing left to find.
bool is_tool_search(JsonSpan name) { return name.escaped().starts_with("tool_search_tool_"); }

class RequestReader {
 public:
  explicit RequestReader(CanonicalRequest& ask) : ask_(ask) {}

  void read_system(JsonSpan system) {
    read_content(system, ask_.system);
    for (Part& part : ask_.system) {
      if (!part.text.starts_with(billing_header)) continue;
      const std::size_t end = part.text.find("\\n");
      part.text = end == std::string_view::npos ? "" : part.text.substr(end + 2);
    }
    std::erase_if(ask_.system, [](const Part& part) { return part.text.empty(); });
  }

  void read_tool(JsonSpan object) {
    const JsonObject tool{.members = object.members()};
    if (const JsonSpan type = tool["type"]; type && !type.is("custom")) {
      if (!is_tool_search(type)) ask_.hosted_tools.push_back(type.text());
      return;
    }
    allow_only(tool.members, "tools[]",
               "type name description input_schema strict input_examples allowed_callers "
               "cache_control eager_input_streaming defer_loading");
    const std::vector<JsonSpan> callers = tool["allowed_callers"].items();
    if (!callers.empty() &&
        std::ranges::none_of(callers, [](JsonSpan by) { return by.is("direct"); }))
      refuse_kind("tools[].allowed_callers", tool["allowed_callers"]);
    ask_.tools.push_back({text_of(tool["name"], "tools[].name"), description_of(tool),
                          tool["input_schema"], tool["strict"]});
  }

  void read_messages(const std::vector<JsonSpan>& list) {
    std::vector<JsonObject> messages;
    std::size_t last_of_user = 0;
    for (const JsonSpan message : list) {
      messages.push_back({.members = message.members()});
      if (messages.back()["role"].is("user")) last_of_user = messages.size() - 1;
    }
    for (std::size_t at = 0; at < messages.size(); ++at) {
      const JsonObject& message = messages[at];
      if (message["role"].is("system")) {
        read_instruction(message, at < last_of_user);
      } else {
        read_turn(message);
      }
    }
    std::erase_if(ask_.tools, [&](const Function& tool) {
      return std::ranges::count(removed_tools_, tool.name) > 0;
    });
    ask_.continues = !ask_.turns.empty() && ask_.turns.back().assistant;
  }

 private:
  JsonSpan description_of(const JsonObject& tool) {
    if (tool["input_examples"].items().empty()) return tool["description"];
    const std::string examples = json_string(tool["input_examples"].raw());
    return JsonSpan(ask_.keep(fmt::format(R"("{}\n\nExamples of its input: {})",
                                          tool["description"].escaped(), examples.substr(1))));
  }

  void read_turn(const JsonObject& message) {
    const bool assistant = message["role"].is("assistant");
    if (!assistant && !message["role"].is("user")) refuse_kind("messages[].role", message["role"]);
    allow_only(message.members, "messages[]", "role content cache_control");
    std::vector<Part> parts;
    read_content(message["content"], parts);
    for (const Part& part : parts) {
      if (assistant && part.kind == Kind::result)
        throw Untranslatable("a tool_result in an assistant's message");
      if (!assistant && part.kind != Kind::text && part.kind != Kind::result && !part.is_media())
        throw Untranslatable("tool_use, thinking or redacted_thinking in a user's message");
    }
    if (!parts.empty()) ask_.add(assistant, std::move(parts));
  }

  // One that comes mid-conversation stays in its place. At the front it would change the prefix on
  // every turn, and many models' templates take a system message nowhere else.
  void read_instruction(const JsonObject& message, bool is_past) {
    allow_only(message.members, "messages[]", "role content clear_at output_config");
    allow_only(message["output_config"].members(), "messages[].output_config", "effort");
    if (const JsonSpan effort = message["output_config"]["effort"]; effort && ask_.effort != "none")
      ask_.effort = text_of(effort, "messages[].output_config.effort");
    std::vector<Part> parts;
    read_content(message["content"], parts);
    if (std::ranges::any_of(parts, [](const Part& part) { return part.kind != Kind::text; }))
      throw Untranslatable("a system message with more than text");
    const std::string text = joined_text(parts);
    if (text.empty() || (is_past && message["clear_at"].is("next_user_message"))) return;
    if (ask_.turns.empty()) {
      ask_.system.push_back({.text = ask_.keep(text)});
    } else {
      ask_.add(false, {{.text = ask_.keep(fmt::format("<system>\\n{}\\n</system>", text))}});
    }
  }

  void read_content(JsonSpan content, std::vector<Part>& parts) {
    if (content.is_string()) {
      parts.push_back({.text = content.escaped()});
      return;
    }
    for (const JsonSpan block : list_of(content, "content"))
      read_block({.members = block.members()}, parts);
  }

  void read_block(const JsonObject& block, std::vector<Part>& parts) {
    const JsonSpan type = block["type"];
    if (type.is("text")) {
      allow(block, "text citations parsed_output");
      parts.push_back({.text = text_of(block["text"], "a block's text")});
    } else if (type.is("tool_use")) {
      parts.push_back(read_call(block));
    } else if (type.is("tool_result")) {
      parts.push_back(read_result(block));
    } else if (type.is("thinking")) {
      parts.push_back({.kind = Kind::thinking,
                       .text = block["thinking"].escaped(),
                       .signature = block["signature"].escaped()});
    } else if (type.is("redacted_thinking")) {
      parts.push_back({.kind = Kind::redacted_thinking, .signature = block["data"].escaped()});
    } else if (type.is("image") || type.is("document") || type.is("search_result")) {
      read_attachment(block, parts);
    } else if (type.is("tool_reference")) {
      parts.push_back({.text = ask_.keep(fmt::format("The tool {} is ready to be called.",
                                                     text_of(block["tool_name"], "tool_name")))});
    } else if (type.is("tool_addition") || type.is("tool_removal")) {
      change_tools(block);
    } else if (type.is("compaction")) {
      read_compaction(block, parts);
    } else if (!type.is("fallback") && !type.is("tool_search_tool_result") &&
               !(type.is("server_tool_use") && is_tool_search(block["name"]))) {
      refuse_kind("messages[].content[].type", type);
    }
  }

  static void allow(const JsonObject& block, std::string_view known) {
    allow_only(block.members, "messages[].content[]", fmt::format("type cache_control {}", known));
  }

  static Part read_call(const JsonObject& block) {
    allow(block, "id name input caller");
    expect_default(block["caller"]["type"], "a tool_use's caller", "direct");
    return {.kind = Kind::call,
            .id = text_of(block["id"], "a tool_use's id"),
            .name = text_of(block["name"], "a tool_use's name"),
            .arguments = std::string(block["input"].is_object() ? block["input"].raw() : "{}")};
  }

  Part read_result(const JsonObject& block) {
    allow(block, "tool_use_id content is_error status");
    const JsonSpan status = block["status"];
    if (!status.is("failed")) expect_default(status, "a tool_result's status", "completed");
    Part result{.kind = Kind::result,
                .id = text_of(block["tool_use_id"], "tool_use_id"),
                .failed = block["is_error"].is_true() || status.is("failed")};
    read_content(block["content"], result.content);
    return result;
  }

  void read_attachment(const JsonObject& block, std::vector<Part>& parts) {
    allow(block, "source content title context citations transformations");
    if (block["citations"]["enabled"].is_true()) throw Untranslatable("a document's citations");
    expect_default(block["transformations"]["oversized_image"], "transformations.oversized_image",
                   "downsize");
    // The model reads these too. A search result's source is its address.
    for (const char* name : {"title", "source", "context"}) {
      if (const std::string_view text = block[name].escaped(); !text.empty())
        parts.push_back({.text = ask_.keep(fmt::format("{}: {}", name, text))});
    }
    if (block["type"].is("search_result")) {
      read_content(block["content"], parts);
      return;
    }
    const Kind kind = block["type"].is("image") ? Kind::image : Kind::document;
    const JsonObject source{.members = block["source"].members()};
    const JsonSpan type = source["type"];
    if (type.is("url")) {
      parts.push_back({.kind = kind, .url = text_of(source["url"], "source.url")});
    } else if (type.is("text")) {
      parts.push_back({.text = text_of(source["data"], "source.data")});
    } else if (type.is("content")) {
      read_content(source["content"], parts);
    } else {
      if (!type.is("base64")) refuse_kind("messages[].content[].source.type", type);
      parts.push_back({.kind = kind,
                       .text = text_of(source["data"], "source.data"),
                       .media_type = text_of(source["media_type"], "source.media_type")});
    }
  }

  void change_tools(const JsonObject& change) {
    const JsonSpan tool = change["tool"];
    const JsonSpan definition = tool["definition"];
    if (!definition) expect_default(tool["type"], "a changed tool's type", "tool_reference");
    const std::string_view name = (definition ? definition : tool)["name"].escaped();
    std::erase(removed_tools_, name);
    if (change["type"].is("tool_removal")) removed_tools_.push_back(name);
    if (!definition) return;
    std::erase_if(ask_.tools, [&](const Function& earlier) { return earlier.name == name; });
    read_tool(definition);
  }

  // A summary stands for all that came before it. One that failed has no content.
  void read_compaction(const JsonObject& block, std::vector<Part>& parts) {
    if (!block["content"]) return;
    ask_.turns.clear();
    parts.clear();
    ask_.add(false, {{.text = text_of(block["content"], "a compaction's content")}});
    for (const JsonSpan change : list_of(block["tool_changes"], "tool_changes"))
      change_tools({.members = change.members()});
  }

  CanonicalRequest& ask_;
  std::vector<std::string_view> removed_tools_;
};

void read_tool_choice(JsonSpan choice, CanonicalRequest& ask) {
  if (!choice) return;
  const JsonSpan type = choice["type"];
  if (type.is("auto")) ask.choice = CanonicalRequest::Choice::automatic;
  if (type.is("any")) ask.choice = CanonicalRequest::Choice::required;
  if (type.is("none")) ask.choice = CanonicalRequest::Choice::none;
  if (type.is("tool")) ask.choice = CanonicalRequest::Choice::named;
  if (ask.choice == CanonicalRequest::Choice::unsaid) refuse_kind("tool_choice.type", type);
  ask.chosen_tool = choice["name"].escaped();
  ask.one_call_at_most = choice["disable_parallel_tool_use"].is_true();
}

void read_output(const JsonObject& body, CanonicalRequest& ask) {
  const JsonSpan config = body["output_config"];
  allow_only(config.members(), "output_config", "effort format");
  if (config["effort"] && ask.effort != "none")
    ask.effort = text_of(config["effort"], "output_config.effort");
  ask.schema = (config["format"] ? config["format"] : body["output_format"])["schema"];
  ask.wants_json = static_cast<bool>(ask.schema);
  // A cap of 0 asks only for the prompt to be cached, and other APIs refuse it.
  ask.output_cap = count_of(body["max_tokens"], "max_tokens");
  if (ask.output_cap == 0) ask.output_cap = 1;
}

}  // namespace

void read_thinking(JsonSpan thinking, CanonicalRequest& ask) {
  if (!thinking) return;
  const JsonSpan type = thinking["type"];
  ask.thinks = type.is("enabled") || type.is("adaptive");
  // The second is off too: it only labels the model's remarks between calls as thinking.
  if (type.is("disabled") || type.is("between_tools")) {
    ask.effort = "none";
    return;
  }
  if (!ask.thinks) refuse_kind("thinking.type", type);
  ask.thinking_budget = count_of(thinking["budget_tokens"], "thinking.budget_tokens");
  if (ask.thinking_budget) ask.effort = effort_for_budget(*ask.thinking_budget);
}

CanonicalRequest read_request(const JsonObject& body) {
  allow_only(body.members, "",
             "model messages system stream max_tokens stop_sequences temperature top_p top_k tools "
             "tool_choice thinking output_config output_format inference_geo billing_policy "
             "resumption "
             // These change no answer, or only Anthropic's servers can act on them.
             "metadata service_tier speed cache_control context_management diagnostics fallbacks "
             "fallback_credit_token server_timeout_minutes");
  expect_default(body["inference_geo"], "inference_geo", "global");
  expect_default(body["billing_policy"]["bill_to"], "billing_policy.bill_to", "self");
  expect_default(body["resumption"]["type"], "resumption.type", "disabled");
  CanonicalRequest ask;
  ask.stream = body["stream"].is_true();
  ask.stops = list_of(body["stop_sequences"], "stop_sequences");
  for (const std::string_view name : {"temperature", "top_p", "top_k"}) {
    if (body[name]) ask.sampling.emplace_back(name, body[name]);
  }
  read_thinking(body["thinking"], ask);
  read_output(body, ask);
  read_tool_choice(body["tool_choice"], ask);
  RequestReader reader(ask);
  reader.read_system(body["system"]);
  for (const JsonSpan tool : list_of(body["tools"], "tools")) reader.read_tool(tool);
  reader.read_messages(list_of(body["messages"], "messages"));
  return ask;
}

}  // namespace tokenpace::llm::anthropic
