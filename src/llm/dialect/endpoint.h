#pragma once
// What a client of the gateway asks for, going by its request's method, path and headers.

#include <optional>
#include <string_view>

#include "base/headers.h"
#include "base/json_span.h"
#include "model/api.h"

namespace tokenpace::llm {

struct Dialect;

struct Endpoint {
  Api client = Api::openai_chat;  // whose errors, paths and keys the client expects
  std::optional<Api> call;        // what its record says; nothing where it is no call that is timed
  // Servers of the client's API usually have this path, and take only a JSON object there. Others,
  // such as speech, are extras whose bodies vary from server to server.
  bool standard = false;

  [[nodiscard]] Operation operation() const {
    return call ? operation_of(*call) : Operation::service;
  }
  bool operator==(const Endpoint&) const = default;
};

// `rest` is the path less any "/v1".
Endpoint endpoint_at(std::string_view method, std::string_view path, std::string_view rest,
                     const Headers& headers);

// Does a request for text also ask for the reply to be spoken?
bool asks_for_sound(const Dialect& dialect, const JsonObject& body);

}  // namespace tokenpace::llm
