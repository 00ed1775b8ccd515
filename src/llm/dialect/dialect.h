#pragma once
// The interface to each LLM API. Each has a folder here that fills in one Dialect; none does I/O.
// Code elsewhere asks the Dialect, and names no API.

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/json.h"
#include "llm/dialect/body_edits.h"
#include "llm/dialect/framing.h"
#include "llm/dialect/prompt.h"
#include "llm/dialect/reply.h"
#include "llm/dialect/sse.h"
#include "llm/dialect/whole_reply.h"
#include "model/chat.h"
#include "model/target.h"

namespace tokenpace::llm {

struct CanonicalRequest;
struct Destination;
struct Envelope;
class PieceReader;
class ReplyWriter;

// An error for a client of the gateway.
struct Problem {
  int status = 500;
  std::string code;  // "rate_limit_exceeded"
  std::string message;
};

// How a URL's own path becomes the API's base. OpenAI's clients take one that ends in the version;
// the others' add it themselves.
enum class BaseRule : std::uint8_t { as_given, add_version, replace_version };

// What a path says, in an API that names the model there.
struct PathCall {
  std::string_view base, model;
  bool stream = false;
};

struct CountRequest {
  std::string path, body;
  std::string_view member;  // of the reply, which holds the count
};

// The names of a request's members. Empty where the API has no such member.
struct RequestFields {
  std::string_view system, turns = "messages";
  std::string_view options;  // the object that holds the settings, if not the request itself
  std::string_view cap = "max_tokens", modern_cap;  // on output; see Quirks for the second
  std::string_view other_options, other_cap;        // second spellings, which a client may use
};

// How the API pages a list of files or batches.
struct ListPaging {
  std::string_view cursor = "after";
  bool has_next_page = false;  // a member that holds the cursor
  bool files_in_long_pages = true;
};

// What the gateway needs in order to serve the API's clients. It does so if it can write errors.
struct ClientSide {
  // In the shape that an SDK turns into its own exception.
  std::string (*error_body)(const Problem& problem) = nullptr;
  std::string (*error_event)(const Problem& problem) = nullptr;

  std::string_view header_prefix;                   // of the headers that only this API knows
  std::array<std::string_view, 2> account_headers;  // each picks an account that a key can reach
  bool engines_may_serve = false;  // a bare URL is tried with it, before any translation
  bool streams_by_default = false;
  bool usage_is_optional = false;  // a stream has it only if "stream_options" asks
  bool stores_replies = false;     // unless told not to, and a later request may build on one
  ListPaging paging;
  std::string_view key_parameter;                // of the query, in place of the key's header
  std::string_view heartbeat = ": waiting\n\n";  // what its clients skip between events
  std::string_view greeting = R"({"role":"user","content":"Hi"})";  // a shortest turn

  // Where its lists of models are not like OpenAI's and Anthropic's.
  std::string (*model_list)(std::span<const std::string> names, WallTime since) = nullptr;
  std::string (*model_entry)(std::string_view name) = nullptr;
  bool (*only_loads_model)(std::string_view body) = nullptr;  // so it is no model call
  // For a request that runs no model, where the target lacks the path. `refusal` is the body of the
  // target's answer, if it was asked. Nothing where the gateway has no better answer.
  std::optional<std::string> (*own_reply)(std::string_view path, const JsonObject& body,
                                          std::string_view refusal) = nullptr;

  // In the order that a model reads them: tools, instructions, messages.
  std::vector<Block> (*prompt_blocks)(const Dialect&, const JsonObject& body) = blocks_of_messages;
  PromptSurvey (*survey)(const Dialect&, const JsonObject& body,
                         std::uint64_t tenant) = survey_messages;

  // Nothing where it asks for no reasoning, and empty where it does not say how much.
  std::optional<std::string> (*effort_of)(const JsonObject& body) = nullptr;
  void (*set_effort)(BodyEdits& edits, const std::string& effort) = nullptr;
  void (*lower_effort)(BodyEdits& edits) = nullptr;

  // With these two, its clients reach targets of other APIs. The first throws Untranslatable.
  CanonicalRequest (*read_request)(const JsonObject& body) = nullptr;
  std::unique_ptr<ReplyWriter> (*reply_writer)(const Envelope& envelope,
                                               std::string& out) = nullptr;

  std::array<std::string_view, 12> echoed;  // see Envelope
  // Whether a reply has a place of its own for that API's signature, on a call or on reasoning.
  bool (*carries_signature)(Api signer, bool on_a_call) = nullptr;
  // For a target of this same API: the body less the reasoning that another API's model wrote,
  // which it would refuse. Nothing where there is none. See is_wrapped_signature().
  std::optional<std::string> (*without_foreign_reasoning)(const JsonObject& body,
                                                          bool hosted) = nullptr;
  bool (*has_hosted_tools)(const JsonObject& body) = nullptr;  // in place of the usual test
  std::string (*count_reply)(std::int64_t tokens) = nullptr;   // to a request to count them

  // With these two, the cache replays a whole reply as a stream, and the data of a stream's events
  // as a whole reply. They carry every field, known or not, or else return nothing.
  std::optional<std::string> (*as_stream)(JsonSpan reply, bool with_usage) = nullptr;
  std::optional<std::string> (*as_whole)(std::span<const std::string> events) = nullptr;
};

// With these two, clients of other APIs reach the API's targets. The first throws Untranslatable.
struct UpstreamSide {
  std::string (*write_request)(const CanonicalRequest& ask, const Destination& to) = nullptr;
  std::unique_ptr<PieceReader> (*reply_reader)() = nullptr;
  // Each finish reason that is a success, in any case. A translated reply with another has failed.
  std::span<const std::pair<std::string_view, Finish>> endings;
};

// Only `api`, a path, `body`, and `read` or `read_whole` must be given.
struct Dialect {
  Api api;
  Api family = api;  // an API that its servers also speak, along with the rest of that family

  std::string_view base = "/v1";  // where a URL has no path of its own
  BaseRule base_rule = BaseRule::as_given;
  std::string_view endpoint, listing = "/models", counting;  // under the base
  // In place of `endpoint`, where the model and the choice of a stream are in the path.
  std::string (*call_path)(std::string_view model, bool stream) = nullptr;
  std::optional<PathCall> (*read_path)(std::string_view path) = nullptr;
  std::string_view stream_query;  // without it, a stream is one JSON array

  std::string_view key_header;               // empty for a bearer token
  std::string_view version_header, version;  // where each request must carry one
  bool json_lines = false;                   // else server-sent events
  std::string_view content_type;             // of a request that is not JSON

  RequestFields fields;
  bool takes_prompts_verbatim = false;  // a prompt file's messages and settings need no conversion
  bool has_messages = true, has_tools = true, has_effort = true, has_stop = true;
  bool effort_starts_thinking = false;  // in a model that would not think otherwise
  std::int64_t least_cap = 1;
  bool short_without_cap = false;  // as a completion, which then ends after 16 tokens
  bool needs_model = false;
  bool plain_call_ids = false;             // only letters, digits, _ and -
  std::string_view engine;                 // where only one engine speaks it
  std::string_view operation = "chat";     // OpenTelemetry's name for a call
  std::span<bool Quirks::* const> quirks;  // those that apply to it, the cheapest to give up first

  std::string (*body)(const Target& target, const Chat& chat) = nullptr;
  // One event's object, or a whole reply that was not streamed.
  void (*read)(Json object, ReplyFacts& facts, Delta& delta) = nullptr;
  // In place of that, for an unstreamed reply of an API that generates no text.
  ReplyProblem (*read_whole)(std::string_view body, const Asked& asked, ReplyFacts& facts,
                             ReplyContent& content) = nullptr;
  // For the prompt of that request.
  CountRequest (*count_request)(const Target& target, std::string_view request) = nullptr;

  ClientSide client;
  UpstreamSide upstream;

  [[nodiscard]] bool counts_at(std::string_view path) const {
    return !counting.empty() &&
           (read_path != nullptr ? path.ends_with(counting) : path == counting);
  }
  [[nodiscard]] bool is_served() const { return client.error_body != nullptr; }
};

std::span<const Dialect* const> dialects();  // in the order of Api
const Dialect& dialect_of(Api api);

// The served API whose model call is posted to this path, with or without the API's base.
std::optional<Api> api_called_at(std::string_view path);
// The API of any other request, which decides the format of its errors. `rest` has no "/v1".
Api api_of_other(std::string_view rest, const Headers& headers);
// The model that any path is about, in an API that names it there. It points into the path.
std::string_view model_in_path(const Dialect& dialect, std::string_view path);
Framing framing_of(const Dialect& dialect, bool stream, std::string_view query);

bool is_credential_header(std::string_view name);
bool is_account_header(std::string_view name);
bool is_api_header(std::string_view name);  // it means something in one API alone

struct ModelAndStream {
  std::string model;
  bool stream = false;
};
ModelAndStream model_and_stream(const Dialect& dialect, std::string_view path,
                                const JsonObject& body);

std::string_view cap_field(const Dialect& dialect, const Quirks& quirks);
std::optional<std::int64_t> output_cap_of(const Dialect& dialect, const JsonObject& body);
void set_output_cap(const Dialect& dialect, const Quirks& quirks, BodyEdits& edits,
                    std::int64_t cap);

inline std::vector<Block> blocks_of(Api api, const JsonObject& body) {
  return dialect_of(api).client.prompt_blocks(dialect_of(api), body);
}

// Only for an API whose clients are served.
inline std::string error_body(Api api, const Problem& problem) {
  return dialect_of(api).client.error_body(problem);
}
inline std::string error_event(Api api, const Problem& problem) {
  return dialect_of(api).client.error_event(problem);
}

// The API in which a target of `api` is sent a translated request.
Api translated_api(Api api);
bool translates(Api client, Api target);

// A request less the members that steer generation, which a counting endpoint refuses.
std::string prompt_body(const Target& target, std::string_view request);

// Paths with the URL's query, from a bare host, a base URL or a full endpoint URL.
std::string request_path(const Target& target, bool stream);
std::string listing_path(const Target& target);
std::string path_under_base(const Target& target, std::string_view rest);
Headers request_headers(const Target& target);

// The API that a full endpoint URL implies.
std::optional<Api> api_in_url(const Url& url);
std::optional<std::string> model_in_url(const Url& url);

// Reads one event, or a whole reply that was not streamed, into `facts` and `delta`.
void decode(Api api, const sse::Event& event, ReplyFacts& facts, Delta& delta);

// How the simulator identifies itself: in its list of models, and in the id of each reply.
constexpr std::string_view simulators_owner = "tokenpace-sim", simulators_ids = "chatcmpl-sim-";

struct ListedModel {
  std::string id, owner;
};
std::vector<ListedModel> decode_models(std::string_view body);

// Throws Error for a member that a run's conditions depend on, in any API.
void add_extra_body(Target& target, std::string_view json);

// Can this API carry a user's setting, named as in OpenAI's chat API?
bool carries_setting(Api api, std::string_view name);

}  // namespace tokenpace::llm
