#pragma once

// Checks a client's messages on a relayed WebSocket, and writes the gateway's own.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gateway/proxy/request_context.h"

namespace tokenpace::gateway {

// For a message that the gateway cannot read, or that a target might read as another type.
std::optional<Problem> refusal_of_message(const JsonObject& message);

// Every member that a target might take for the session's model, in order. That includes the model
// of its transcripts only if it `transcribes` and does nothing else.
std::vector<JsonSpan> models_in(const JsonObject& message, bool transcribes = false);
// The name by which it is routed.
std::string model_named(Api socket, JsonSpan model);

// Gives the message as the session's target must get it, or nothing if it names a model of another
// route. A session that may change its model, as on the default route, has that in `context`.
std::optional<std::string> with_targets_model(Api socket, const JsonObject& message,
                                              std::span<const JsonSpan> models,
                                              RequestContext& context, const Upstream& upstream);
Problem other_model();

// OpenAI's error event, tied to the client's message that it answers, if any.
std::string error_message_for(const Problem& problem, const JsonObject& answered = {});

// The HTTP status that a target's error event stands for, or nothing if the message is not one.
std::optional<int> status_of_error(const JsonObject& message);

}  // namespace tokenpace::gateway
