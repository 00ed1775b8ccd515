// Reads a request in Ollama's chat API into a CanonicalRequest.
#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <iterator>

#include "base/text.h"
#include "llm/dialect/ollama/ollama.h"

namespace tokenpace::llm::ollama {
namespace {

// Ollama takes bare base64, and the other APIs want to be told its type.
Part read_image(JsonSpan image) {
  constexpr auto openings = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"iVBORw0KGg", "image/png"},
      {"/9j/", "image/jpeg"},
      {R"(\/9j\/)", "image/jpeg"},
      {"UklGR", "image/webp"},
      {"R0lGOD", "image/gif"},
  });
  const std::string_view data = text_of(image, "messages[].images[]");
  for (const auto& [opening, type] : openings) {
    if (data.starts_with(opening))
      return {.kind = Part::Kind::image, .text = data, .media_type = type};
  }
  throw Untranslatable("messages[].images[] that is not a PNG, JPEG, WebP or GIF in base64");
}

void read_content(JsonSpan message, std::vector<Part>& parts) {
  for (const JsonSpan image : list_of(message["images"], "messages[].images"))
    parts.push_back(read_image(image));
  const JsonSpan content = message["content"];
  const std::string_view text = content ? text_of(content, "messages[].content") : "";
  if (!text.empty() || (parts.empty() && message["tool_calls"].items().empty()))
    parts.push_back({.text = text});
}

// Ollama's calls and results need no ids, and the other APIs pair them by id.
class MessageReader {
 public:
  explicit MessageReader(CanonicalRequest& ask) : ask_(ask) {}

  void read(JsonSpan message) {
    allow_only(message.members(), "messages[]",
               "role content thinking images tool_calls tool_name tool_call_id name");
    const std::string role = lower(message["role"].text());
    if (role != "assistant" && !message["tool_calls"].items().empty())
      throw Untranslatable("messages[].tool_calls outside an assistant's message");
    std::vector<Part> parts;
    read_content(message, parts);
    if (role == "system") {
      std::ranges::move(parts, std::back_inserter(ask_.system));
    } else if (role == "user") {
      ask_.add(false, std::move(parts));
    } else if (role == "assistant") {
      read_answer(message, std::move(parts));
    } else if (role == "tool") {
      const Call call = take_call_for(message);
      ask_.add(false, {{.kind = Part::Kind::result,
                        .id = call.id,
                        .name = call.name,
                        .content = std::move(parts)}});
    } else {
      refuse_kind("messages[].role", message["role"]);
    }
  }

 private:
  struct Call {
    std::string_view id, name;
  };

  void read_answer(JsonSpan message, std::vector<Part> parts) {
    if (const std::string_view thinking = message["thinking"].escaped(); !thinking.empty())
      parts.insert(parts.begin(), {.kind = Part::Kind::thinking, .text = thinking});
    if (!ask_.turns.empty() && !ask_.turns.back().assistant) unanswered_.clear();
    for (const JsonSpan call : list_of(message["tool_calls"], "messages[].tool_calls"))
      parts.push_back(read_call(call));
    ask_.add(true, std::move(parts));
  }

  Part read_call(JsonSpan call) {
    allow_only(call.members(), "messages[].tool_calls[]", "id type function");
    const JsonSpan function = call["function"];
    allow_only(function.members(), "messages[].tool_calls[].function", "index name arguments");
    const JsonSpan arguments = function["arguments"];
    if (arguments && !arguments.is_object())
      throw Untranslatable("tool_calls[].function.arguments that are not a JSON object");
    // It is the same in each turn, so that a target's prompt cache holds. Mistral takes only ids of
    // nine letters and digits.
    std::string_view id = call["id"].escaped();
    if (id.empty()) id = ask_.keep(fmt::format("call{:05}", calls_++));
    const std::string_view name = text_of(function["name"], "tool_calls[].function.name");
    unanswered_.push_back({id, name});
    return {.kind = Part::Kind::call,
            .id = id,
            .name = name,
            .arguments = std::string(arguments ? arguments.raw() : "{}")};
  }

  Call take_call_for(JsonSpan result) {
    const JsonSpan name = result["tool_name"] ? result["tool_name"] : result["name"];
    auto call = std::ranges::find(unanswered_, result["tool_call_id"].escaped(), &Call::id);
    if (call == unanswered_.end())
      call = name.escaped().empty() ? unanswered_.begin()
                                    : std::ranges::find(unanswered_, name.escaped(), &Call::name);
    if (call == unanswered_.end())
      throw Untranslatable("a tool's message that answers no call",
                           "Put the assistant's message, with its tool_calls, before it.");
    const Call taken = *call;
    unanswered_.erase(call);
    return taken;
  }

  CanonicalRequest& ask_;
  std::deque<Call> unanswered_;
  std::int64_t calls_ = 0;
};

void read_tools(JsonSpan tools, CanonicalRequest& ask) {
  for (const JsonSpan tool : list_of(tools, "tools")) {
    allow_only(tool.members(), "tools[]", "type function");
    if (tool["type"] && !tool["type"].is("function")) refuse_kind("tools[].type", tool["type"]);
    const JsonSpan function = tool["function"];
    allow_only(function.members(), "tools[].function", "name description parameters strict");
    ask.tools.push_back({.name = text_of(function["name"], "tools[].function.name"),
                         .description = function["description"],
                         .schema = function["parameters"],
                         .strict = function["strict"]});
  }
}

struct SamplingOption {
  std::string_view name;
  std::string_view carried_as;  // empty where no other API has it
  // Ollama's default, and the value that turns it off. Either is the same as leaving it out.
  std::optional<double> usual, off;
};

constexpr auto sampling_options = std::to_array<SamplingOption>({
    {"temperature", "temperature"},
    {"top_p", "top_p"},
    {"top_k", "top_k", 40, 0},
    {"seed", "seed", -1},
    {"min_p", "min_p", 0},
    {"presence_penalty", "presence_penalty", 0},
    {"frequency_penalty", "frequency_penalty", 0},
    {"repeat_penalty", "repetition_penalty", 1.1, 1},
    {"repeat_last_n", "", 64},
    {"typical_p", "", 1},
    {"tfs_z", "", 1},
    {"mirostat", "", 0},
});

void read_options(JsonSpan options, CanonicalRequest& ask) {
  if (options && !options.is_object()) throw Untranslatable("options that are not an object");
  std::vector<JsonMember> others = options.members();
  for (const SamplingOption& option : sampling_options) {
    std::erase_if(others, [&](const JsonMember& each) { return each.name.is(option.name); });
    const JsonSpan value = options[option.name];
    const std::optional<double> number = value.number();
    if (!value || (number && (number == option.usual || number == option.off))) continue;
    if (option.carried_as.empty()) throw Untranslatable(fmt::format("options.{}", option.name));
    ask.sampling.emplace_back(option.carried_as, value);
  }
  // After the first two come those that act only with mirostat, one that Ollama ignores, and those
  // that say how it loads a model.
  allow_only(others, "options",
             "num_predict stop mirostat_tau mirostat_eta penalize_newline num_ctx num_keep "
             "num_batch num_gpu main_gpu num_thread numa low_vram f16_kv logits_all vocab_only "
             "use_mmap use_mlock embedding_only");
  // Ollama takes a cap of 0 or less as none.
  if (const JsonSpan cap = options["num_predict"]; cap.number().value_or(1) > 0)
    ask.output_cap = count_of(cap, "options.num_predict");
  ask.stops = list_of(options["stop"], "options.stop");
}

void read_think(JsonSpan think, CanonicalRequest& ask) {
  if (think.is_false()) {
    ask.effort = "none";
  } else if (think && !think.is_true()) {
    ask.effort = text_of(think, "think");
  }
  ask.thinks = think && ask.effort != "none";
}

void read_format(JsonSpan format, CanonicalRequest& ask) {
  if (!format || format.is("")) return;
  if (!format.is_object() && !format.is("json")) refuse_kind("format", format);
  ask.wants_json = true;
  if (format.is_object()) ask.schema = format;
}

}  // namespace

CanonicalRequest read_request(const JsonObject& body) {
  allow_only(body.members, "",
             "model messages tools stream format options think keep_alive truncate shift logprobs "
             "top_logprobs");
  if (body["logprobs"].is_true()) throw Untranslatable("logprobs");
  if (body["top_logprobs"].number().value_or(0) != 0) throw Untranslatable("top_logprobs");
  CanonicalRequest ask;
  ask.stream = !body["stream"].is_false();
  MessageReader reader(ask);
  for (const JsonSpan message : list_of(body["messages"], "messages")) reader.read(message);
  ask.continues = !ask.turns.empty() && ask.turns.back().assistant &&
                  ask.turns.back().parts.back().kind == Part::Kind::text;
  read_tools(body["tools"], ask);
  read_options(body["options"], ask);
  read_think(body["think"], ask);
  read_format(body["format"], ask);
  return ask;
}

}  // namespace tokenpace::llm::ollama
