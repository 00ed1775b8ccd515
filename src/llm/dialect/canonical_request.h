#pragma once
// A request in an API-neutral form, for translation. Its texts stay as the client escaped them, and
// its JSON as the client spelled it; both point into the client's body.

#include <cstdint>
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

struct Untranslatable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Part {
  enum class Kind : std::uint8_t {
    text,
    image,
    document,
    thinking,
    redacted_thinking,
    call,
    result
  };

  Kind kind = Kind::text;
  std::string_view text;             // of media, its base64
  std::string_view media_type, url;  // of media
  std::string_view id, name;         // of a call, or of the call that a result answers
  std::string arguments;             // a JSON object
  std::string_view signature;
  JsonSpan cache_control;
  bool failed = false;        // a result
  std::vector<Part> content;  // a result's
};

struct Turn {
  bool assistant = false;
  std::vector<Part> parts;
};

struct Function {
  std::string_view name;
  JsonSpan description, schema, strict, cache_control;
};

struct CanonicalRequest {
  enum class Choice : std::uint8_t { unsaid, automatic, required, none, named };

  std::vector<Part> system;
  std::vector<Turn> turns;  // the two sides alternate
  std::vector<Function> tools;
  Choice choice = Choice::unsaid;
  std::string_view chosen_tool;
  bool one_call_at_most = false;

  bool stream = false;
  std::optional<std::int64_t> output_cap;
  std::vector<JsonSpan> stops;
  std::vector<std::pair<std::string_view, JsonSpan>> sampling;  // under OpenAI's names
  std::string effort;
  std::optional<std::int64_t> thinking_budget;
  bool thinks = false;  // it asked for reasoning, perhaps without saying how much
  bool wants_json = false;
  JsonSpan schema, user;

  void add(bool assistant, std::vector<Part> parts);
  [[nodiscard]] std::int64_t budget_for_effort() const;
};

// The target that a request is written for.
struct Destination {
  Api api = Api::openai_chat;
  std::optional<std::string> model, provider;
  Quirks quirks;
};

// Refuses any non-empty member other than those in `known`, which are separated by spaces.
void allow_only(std::span<const JsonMember> members, std::string_view where,
                std::string_view known);
[[noreturn]] void refuse_kind(std::string_view where, JsonSpan kind);
std::vector<JsonSpan> list_of(JsonSpan value, std::string_view where);  // absent is empty
std::optional<std::int64_t> count_of(JsonSpan value, std::string_view where);
std::string_view text_of(JsonSpan value, std::string_view where);

void put_text(JsonWriter& json, std::string_view name, std::string_view escaped);
void put_json(JsonWriter& json, std::string_view name, JsonSpan value);  // unless it is absent
void put_stops(JsonWriter& json, std::string_view name, const CanonicalRequest& ask);
std::string joined_text(std::span<const Part> parts, Part::Kind kind = Part::Kind::text);
constexpr std::string_view any_object = R"({"type":"object","properties":{}})";

}  // namespace tokenpace::llm
