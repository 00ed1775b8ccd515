#include "llm/dialect/openai_responses/tools.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "llm/dialect/openai_responses/openai_responses.h"

namespace tokenpace::llm::openai_responses {
namespace {

using Choice = CanonicalRequest::Choice;

constexpr std::array<BuiltInTool, 4> built_in_tools{{
    {"apply_patch", "operation",
     R"("Creates, updates or deletes one file. To create one, give a diff with + before each )"
     R"(line. To update one, start each hunk with a line of @@, and put a space before each line )"
     R"(of context, - before each removed line and + before each added line.")",
     R"({"type":"object","properties":{"type":{"type":"string","enum":["create_file",)"
     R"("update_file","delete_file"]},"path":{"type":"string"},"diff":{"type":"string"}},)"
     R"("required":["type","path"]})"},
    {"shell", "action", R"("Runs shell commands in order, and returns their output.")",
     R"({"type":"object","properties":{"commands":{"type":"array","items":{"type":"string"}},)"
     R"("timeout_ms":{"type":"integer"},"max_output_length":{"type":"integer"}},)"
     R"("required":["commands"]})"},
    {"local_shell", "action", R"("Runs a program with its arguments, and returns its output.")",
     R"({"type":"object","properties":{"type":{"type":"string","enum":["exec"]},)"
     R"("command":{"type":"array","items":{"type":"string"}},"env":{"type":"object"},)"
     R"("working_directory":{"type":"string"},"timeout_ms":{"type":"integer"}},)"
     R"("required":["type","command","env"]})"},
    {"tool_search", "arguments", R"("Finds more tools, which can then be called.")", any_object},
}};

bool is_run_by_client(JsonSpan tool) {
  const JsonSpan type = tool["type"];
  if (type.is("function") || type.is("custom") || type.is("namespace")) return true;
  if (type.is("tool_search")) return tool["execution"].is("client");
  return built_in_tool(type.escaped()) != nullptr &&
         (!tool["environment"] || tool["environment"]["type"].is("local"));
}

void check_is_called_directly(const JsonObject& tool) {
  if (tool["async"].is_true()) throw Untranslatable("tools[].async");
  const std::vector<JsonSpan> callers = list_of(tool["allowed_callers"], "tools[].allowed_callers");
  if (!callers.empty() &&
      std::ranges::none_of(callers, [](JsonSpan caller) { return caller.is("direct"); }))
    refuse_kind("tools[].allowed_callers", tool["allowed_callers"]);
}

Function read_function(const JsonObject& tool) {
  const bool custom = tool["type"].is("custom");
  if (!custom && !tool["type"].is("function")) refuse_kind("tools[].tools[].type", tool["type"]);
  allow_only(tool.members, "tools[]",
             custom ? "type name description format async allowed_callers defer_loading"
                    : "type name description parameters strict output_schema async "
                      "allowed_callers defer_loading");
  check_is_called_directly(tool);
  const JsonSpan format = tool["format"];
  allow_only(format.members(), "tools[].format", "type syntax definition");
  if (format && !format["type"].is("text") && !format["type"].is("grammar"))
    refuse_kind("tools[].format.type", format["type"]);
  return {.name = text_of(tool["name"], "tools[].name"),
          .description = tool["description"],
          .schema = tool["parameters"],
          .strict = tool["strict"].is_true() ? tool["strict"] : JsonSpan(),
          .custom = custom,
          .grammar = format["definition"]};
}

Function read_built_in(const JsonObject& tool, const BuiltInTool& kind) {
  allow_only(tool.members, "tools[]",
             "type allowed_callers environment execution description parameters");
  allow_only(tool["environment"].members(), "tools[].environment", "type");
  check_is_called_directly(tool);
  return {.name = kind.type,
          .description = tool["description"] ? tool["description"] : JsonSpan(kind.description),
          .schema = tool["parameters"] ? tool["parameters"] : JsonSpan(kind.schema),
          .space = built_in_space};
}

void add_namespace(const JsonObject& space, std::vector<Function>& tools) {
  allow_only(space.members, "tools[]", "type name description tools");
  if (space["name"].is(built_in_space)) refuse_kind("a namespace called", space["name"]);
  for (const JsonSpan inner : list_of(space["tools"], "tools[].tools")) {
    Function& tool = tools.emplace_back(read_function(scanned(inner)));
    tool.space = namespace_of(space["name"]);
    tool.space_description = space["description"];
  }
}

bool refers_to(const JsonObject& reference, const Function& tool) {
  if (tool.space == built_in_space) return reference["type"].escaped() == tool.name;
  if (reference["type"].is("namespace")) return namespace_of(reference["name"]) == tool.space;
  return reference["name"].escaped() == tool.name &&
         (!reference["namespace"] || namespace_of(reference["namespace"]) == tool.space);
}

void keep_allowed(JsonSpan list, CanonicalRequest& ask) {
  std::vector<JsonObject> allowed;
  for (const JsonSpan each : list_of(list, "tool_choice.tools")) allowed.push_back(scanned(each));
  std::erase_if(ask.tools, [&](const Function& tool) {
    return std::ranges::none_of(allowed, [&](const auto& each) { return refers_to(each, tool); });
  });
  std::erase_if(ask.hosted_tools, [&](const std::string& type) {
    return std::ranges::none_of(allowed, [&](const auto& each) { return each["type"].is(type); });
  });
}

Choice choice_named(JsonSpan mode, std::string_view where) {
  if (mode.is("auto")) return Choice::automatic;
  if (mode.is("required")) return Choice::required;
  if (!mode.is("none")) refuse_kind(where, mode);
  return Choice::none;
}

}  // namespace

const BuiltInTool* built_in_tool(std::string_view type) {
  const auto* found = std::ranges::find(built_in_tools, type, &BuiltInTool::type);
  return found == built_in_tools.end() ? nullptr : found;
}

void add_tools(JsonSpan tools, CanonicalRequest& ask) {
  std::vector<Function> added;
  for (const JsonSpan each : list_of(tools, "tools")) {
    const JsonObject tool = scanned(each);
    const std::string_view type = text_of(tool["type"], "tools[].type");
    if (!is_run_by_client(each)) {
      // Deferred tools are all sent at once, so a provider has none to search for.
      if (type != "tool_search") ask.hosted_tools.push_back(tool["type"].text());
    } else if (type == "namespace") {
      add_namespace(tool, added);
    } else {
      const BuiltInTool* kind = built_in_tool(type);
      added.push_back(kind != nullptr ? read_built_in(tool, *kind) : read_function(tool));
    }
  }
  std::erase_if(ask.tools, [&](const Function& old) {
    return std::ranges::any_of(added, [&](const Function& tool) {
      return tool.name == old.name && tool.space == old.space;
    });
  });
  ask.tools.insert(ask.tools.end(), added.begin(), added.end());
}

void read_tool_choice(JsonSpan choice, CanonicalRequest& ask) {
  if (!choice) return;
  const JsonSpan type = choice["type"];
  if (!choice.is_object()) {
    ask.choice = choice_named(choice, "tool_choice");
  } else if (type.is("allowed_tools")) {
    allow_only(choice.members(), "tool_choice", "type mode tools");
    if (choice["mode"]) ask.choice = choice_named(choice["mode"], "tool_choice.mode");
    keep_allowed(choice["tools"], ask);
  } else {
    const bool built_in = built_in_tool(type.escaped()) != nullptr;
    if (!built_in && !type.is("function") && !type.is("custom"))
      refuse_kind("tool_choice.type", type);
    allow_only(choice.members(), "tool_choice", "type name");
    ask.choice = Choice::named;
    ask.chosen_tool = text_of(built_in ? type : choice["name"], "tool_choice.name");
    if (std::ranges::count(ask.tools, ask.chosen_tool, &Function::name) == 0)
      throw Untranslatable("a tool_choice that names no tool which the target can call");
  }
  // The model could call none of them.
  if (ask.choice == Choice::none || ask.choice == Choice::named) ask.hosted_tools.clear();
}

bool has_hosted_tools(const JsonObject& body) {
  const auto lists_one = [](JsonSpan tools) {
    return !std::ranges::all_of(tools.items(), is_run_by_client);
  };
  // Items of the input can add tools too.
  return lists_one(body["tools"]) ||
         (contains(body["input"].raw(), R"(tools")") &&
          std::ranges::any_of(body["input"].items(),
                              [&](JsonSpan item) { return lists_one(item["tools"]); }));
}

}  // namespace tokenpace::llm::openai_responses
