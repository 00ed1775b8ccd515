#pragma once
// A request in an API-neutral form, for translation. Its texts stay as the client escaped them, and
// its JSON as the client spelled it; both point into the client's body.

#include <cstdint>
#include <forward_list>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_span.h"
#include "base/json_writer.h"
#include "model/api.h"

namespace tokenpace::llm {

// Its text names what cannot be translated.
struct Untranslatable : std::runtime_error {
  explicit Untranslatable(const std::string& what, std::string remedy = {})
      : std::runtime_error(what), fix(std::move(remedy)) {}

  std::string fix;  // a sentence, where the gateway has a setting for it
};

struct Part {
  enum class Kind : std::uint8_t {
    text,
    image,
    document,
    thinking,
    redacted_thinking,
    call,
    result,
    audio,
    video,
  };

  Kind kind = Kind::text;
  std::string_view text;             // of media, its base64; of a custom tool's call, its input
  std::string_view media_type, url;  // of media
  std::string_view id, name;  // of a call, or of the call that a result answers; a file's name
  std::string arguments;      // a JSON object
  // What a provider wants back with reasoning or a call; all that there is of redacted reasoning.
  // A writer gets only those that its own API made.
  std::string_view signature;
  JsonSpan cache_control;
  bool failed = false;        // a result
  std::vector<Part> content;  // a result's

  std::string_view detail;    // of an image: "low" or "high"
  std::optional<Api> signer;  // where the request says whose signature it is
  // Of a call, as for a Function. A writer never sees them set.
  std::string_view space;
  bool custom = false;

  [[nodiscard]] bool is_media() const {
    return kind == Kind::image || kind == Kind::document || kind >= Kind::audio;
  }
};

struct Turn {
  bool assistant = false;
  std::vector<Part> parts;
};

// A tool that the client runs.
struct Function {
  std::string_view name;
  JsonSpan description, schema, strict, cache_control;

  // Each tool becomes a plain function before it reaches a writer, which never sees these set.
  std::string_view space;  // its namespace
  JsonSpan space_description;
  bool custom = false;  // its input is free text
  JsonSpan grammar;     // of that text: a string
};

struct CanonicalRequest {
  enum class Choice : std::uint8_t { unsaid, automatic, required, none, named };

  std::vector<Part> system;
  std::vector<Turn> turns;  // the two sides alternate
  bool continues = false;   // the last is the assistant's, and the model must go on with it
  std::vector<Function> tools;
  std::vector<std::string> hosted_tools;  // the types of those that a provider would run
  Choice choice = Choice::unsaid;
  std::string_view chosen_tool;
  std::vector<std::string_view> allowed_tools;  // if any, the others are left out for a writer
  bool one_call_at_most = false;

  bool stream = false;
  std::optional<std::int64_t> output_cap;
  std::vector<JsonSpan> stops;
  // Under the names of OpenAI's chat API, or of vLLM's. A writer refuses any that it does not know.
  std::vector<std::pair<std::string_view, JsonSpan>> sampling;
  std::string effort;
  std::optional<std::int64_t> thinking_budget;
  bool thinks = false;  // it asked for reasoning, perhaps without saying how much
  bool wants_json = false;
  JsonSpan schema, user;
  JsonSpan schema_name, schema_description, schema_strict;
  std::forward_list<std::string> kept;

  // For text or JSON that is not in the client's body. It lasts as long as this does.
  std::string_view keep(std::string text) { return kept.emplace_front(std::move(text)); }

  void add(bool assistant, std::vector<Part> parts);
  [[nodiscard]] std::int64_t budget_for_effort() const;
};

// The target that a request is written for.
struct Destination {
  Api api = Api::openai_chat;
  std::optional<std::string> model, provider;
  Quirks quirks;
  bool hosted = false;
  std::span<const std::string> dropped_tools;  // the hosted tools that its route leaves out
};

// Refuses any non-empty member other than those in `known`, which are separated by spaces.
void allow_only(std::span<const JsonMember> members, std::string_view where,
                std::string_view known);
[[noreturn]] void refuse_kind(std::string_view where, JsonSpan kind);
std::vector<JsonSpan> list_of(JsonSpan value, std::string_view where);  // absent is empty
std::optional<std::int64_t> count_of(JsonSpan value, std::string_view where);
std::string_view text_of(JsonSpan value, std::string_view where);
Part media_at(Part::Kind kind, std::string_view url);  // which may be a data: URL

void put_text(JsonWriter& json, std::string_view name, std::string_view escaped);
void put_json(JsonWriter& json, std::string_view name, JsonSpan value);  // unless it is absent
void put_stops(JsonWriter& json, std::string_view name, const CanonicalRequest& ask);
std::string joined_text(std::span<const Part> parts, Part::Kind kind = Part::Kind::text);
constexpr std::string_view any_object = R"({"type":"object","properties":{}})";

}  // namespace tokenpace::llm
