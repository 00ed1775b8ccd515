#pragma once

// Builds the bytes that are sent to one upstream for a request.

#include <functional>
#include <optional>
#include <string>

#include "gateway/proxy/request_context.h"
#include "llm/dialect/model_quirks.h"
#include "llm/translate/tools.h"
#include "model/key_command.h"

namespace tokenpace::gateway {

struct Outbound;

// Gives a new body, or nothing. It gets the body in the target's API.
using BodyEdit = std::function<std::optional<std::string>(const JsonObject& body, Outbound& out)>;

struct UpstreamOptions {
  bool translated = false;
  bool without_model = false;
  std::optional<std::int64_t> output_cap;
  bool lower_effort = false;
  Techniques techniques;  // that set these
  std::vector<BodyEdit> edits;
  // Gets the last of a translated reply that succeeded, before the client can have it.
  std::function<void(std::string_view ending)> on_translated_end;
  std::vector<BodyField> fields;  // set last, in the target's own API
  std::string request_id;
  std::optional<Quirks> quirks;  // as the target's refusals of this request have shown them
};

UpstreamOptions usual_options(const RequestContext& context, const Upstream& upstream);
// The options to try after the target reported an unknown path or model, in the words of `refusal`;
// nothing if none are left.
std::optional<UpstreamOptions> next_options(const RequestContext& context, const Upstream& upstream,
                                            UpstreamOptions options, std::string_view refusal);

struct Outbound {
  std::string request;
  std::string refused;  // what could not be translated; then there is no request
  std::string fix;
  std::string path;  // an edit may set it, in place of the usual one
  translate::ToolChanges tool_changes;
  std::function<void(std::string_view ending)> on_translated_end;
  Api api = Api::openai_chat;
  std::string applied;       // for x-tokenpace-applied
  bool added_usage = false;  // which the client must not see
  bool client_credential = false;
  std::shared_ptr<const ApiKey> key;  // where a command gave it
  Quirks quirks;                      // that it was written by
  llm::Written written;
  Techniques techniques;
  bool stream = false;
  bool as_it_comes = false;  // the reply is not for the client, and is not translated
};

Outbound outbound_for(const RequestContext& context, const Upstream& upstream,
                      const UpstreamOptions& options);
// Sets `client_credential` and `key`.
void choose_credentials(const RequestContext& context, const Upstream& upstream, Outbound& out);
Problem untranslatable(const Outbound& refused, const Upstream& upstream);
// For an upstream that speaks the client's API.
std::string body_for(const RequestContext& context, const Upstream& upstream);

bool asks_for_targets_model(const RequestContext& context, const Upstream& upstream);
std::string_view model_for(const RequestContext& context, const Upstream& upstream);
bool is_hop_by_hop(std::string_view name, std::string_view connection_header);
void append_to_list(std::string& list, std::string_view item);

}  // namespace tokenpace::gateway
