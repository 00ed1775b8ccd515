// Chat completions, between their whole and their streamed form.

#include <algorithm>
#include <map>
#include <vector>

#include "base/text.h"
#include "llm/dialect/merged_object.h"
#include "llm/dialect/openai_chat/openai_chat.h"

namespace tokenpace::llm::openai_chat {
namespace {

template <class Part>
std::string json_list(std::map<std::int64_t, Part>& parts) {
  std::vector<std::string> items;
  items.reserve(parts.size());
  for (auto& [index, part] : parts) items.push_back(part.json());
  return "[" + join(items, ",") + "]";
}

bool read_members(JsonSpan object, const auto& read) {
  return (!object || object.is_object()) &&
         std::ranges::all_of(object.members(), [&](const JsonMember& member) {
           return read(member.name.text(), member.value);
         });
}

template <class Part>
bool read_indexed(JsonSpan list, std::map<std::int64_t, Part>& parts) {
  return (!list || list.is_array()) && std::ranges::all_of(list.items(), [&](JsonSpan item) {
           return parts[item["index"].count().value_or(0)].read(item);
         });
}

class StreamedToolCall {
 public:
  bool read(JsonSpan part) {
    return read_members(part, [&](const std::string& name, JsonSpan value) {
      if (name == "index") return true;
      if (name == "function") return read_function(value);
      return is_one_of(name, {"id", "type"}) ? call_.set_same(name, value)
                                             : call_.set_once(name, value);
    });
  }

  std::string json() {
    if (function_["name"]) call_.set("function", function_.json());
    return call_.json();
  }

 private:
  bool read_function(JsonSpan part) {
    return read_members(part, [&](const std::string& name, JsonSpan value) {
      return name == "arguments" ? function_.append(name, value) : function_.set_once(name, value);
    });
  }

  MergedObject call_, function_;
};

class StreamedChoice {
 public:
  StreamedChoice() { message_.set("content", "null"); }

  bool read(JsonSpan part) {
    return read_members(part, [&](const std::string& name, JsonSpan value) {
      if (name == "delta") return read_delta(value);
      if (name == "logprobs" && value) return read_logprobs(value);
      return value.is_array() ? choice_.set_once(name, value) : choice_.set_same(name, value);
    });
  }

  std::string json() {
    if (!message_["role"]) message_.set("role", R"("assistant")");
    if (!calls_.empty()) message_.set("tool_calls", json_list(calls_));
    if (logprobs_) choice_.set("logprobs", logprobs_->json());
    return choice_.set("message", message_.json()).json();
  }

 private:
  bool read_delta(JsonSpan delta) {
    return read_members(delta, [&](const std::string& name, JsonSpan value) {
      if (name == "tool_calls") return read_indexed(value, calls_);
      if (name == "role") return message_.set_same(name, value);
      // Audio is encoded differently in a stream.
      if (value && name == "audio") return false;
      const bool is_text =
          is_one_of(name, {"content", "refusal", "reasoning", "reasoning_content"});
      return is_text && value.is_string() ? message_.append(name, value)
                                          : message_.set_once(name, value);
    });
  }

  bool read_logprobs(JsonSpan part) {
    MergedObject& all = logprobs_ ? *logprobs_ : logprobs_.emplace();
    return read_members(
        part, [&](const std::string& name, JsonSpan value) { return all.append(name, value); });
  }

  MergedObject choice_, message_;
  std::optional<MergedObject> logprobs_;
  std::map<std::int64_t, StreamedToolCall> calls_;
};

std::string delta_of(JsonSpan message) {
  MergedObject delta(message);
  std::vector<std::string> calls;
  for (const JsonSpan call : message["tool_calls"].items())
    calls.push_back(MergedObject(call).set("index", std::to_string(calls.size())).json());
  if (!calls.empty()) delta.set("tool_calls", "[" + join(calls, ",") + "]");
  return delta.erase({"role"}).json();
}

}  // namespace

std::optional<std::string> as_stream(JsonSpan reply, bool with_usage) {
  if (reply["choices"].items().empty() || (with_usage && !reply["usage"])) return std::nullopt;
  MergedObject chunk(reply);
  chunk.set("object", R"("chat.completion.chunk")").erase({"usage"});
  std::string out;
  const auto send = [&](const std::string& choice) {
    out += "data: " + on_one_line(chunk.set("choices", "[" + choice + "]").json()) + "\n\n";
  };
  for (const JsonSpan choice : reply["choices"].items()) {
    const JsonSpan message = choice["message"];
    if (!message.is_object() || message["audio"]) return std::nullopt;
    // OpenAI's SDKs take a choice's other members from its first chunk, and count logprobs twice
    // there.
    MergedObject first(choice);
    MergedObject role;
    role.set("role", message["role"] ? message["role"].raw() : R"("assistant")");
    first.erase({"message", "logprobs"}).set("finish_reason", "null");
    send(first.set("delta", role.json()).json());

    MergedObject next;
    next.set("index", choice["index"] ? choice["index"].raw() : "0").set("finish_reason", "null");
    if (choice["logprobs"]) next.set("logprobs", choice["logprobs"].raw());
    send(next.set("delta", delta_of(message)).json());

    // Other clients look for them beside the finish reason. A list would be read as continued.
    next.erase({"logprobs"}).set("delta", "{}");
    for (const auto& [name, value] : choice.members()) {
      if (!value.is_array() && !is_one_of(name.text(), {"message", "logprobs", "delta"}))
        next.set(name.text(), value.raw());
    }
    send(next.json());
  }
  if (with_usage) {
    chunk.set("usage", reply["usage"].raw());
    send("");
  }
  return out + "data: [DONE]\n\n";
}

std::optional<std::string> as_whole(std::span<const std::string> events) {
  MergedObject reply;
  std::map<std::int64_t, StreamedChoice> choices;
  const auto read = [&](const std::string& name, JsonSpan value) {
    if (name == "choices") return read_indexed(value, choices);
    // The second is padding, which hides the length of a chunk.
    if (is_one_of(name, {"object", "obfuscation"})) return true;
    // Engines stamp each chunk with its own time, and may give running totals.
    if (name == "created" && reply[name].number() > 0) return true;
    if (!value || !is_one_of(name, {"created", "usage", "timings"}))
      return reply.set_same(name, value);
    reply.set(name, value.raw());
    return true;
  };
  for (const std::string& event : events) {
    if (event == "[DONE]") break;
    if (!scan_object(event) || !read_members(JsonSpan(trim(event)), read)) return std::nullopt;
  }
  if (choices.empty()) return std::nullopt;
  return reply.set("object", R"("chat.completion")").set("choices", json_list(choices)).json();
}

}  // namespace tokenpace::llm::openai_chat
