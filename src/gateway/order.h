#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/annotations.h"
#include "core/json_span.h"
#include "gateway/access.h"
#include "gateway/pins.h"
#include "gateway/plan.h"
#include "gateway/prompt_survey.h"
#include "net/server.h"

namespace tokenpace::gateway {

enum class Endpoint : std::uint8_t { chat, completions, responses, messages, embeddings, other };

struct Address {
  std::string_view path, query;
  std::string_view rest;  // the path less any "/v1"
  bool versioned = false;
};

Address address_of(const net::HttpHead& head);
Endpoint endpoint_of(const net::HttpHead& head);
Api api_of(const net::HttpHead& head);  // whose errors its client understands

// A request, and all that has been read from it. It points into itself, so it stays where it is.
struct Order {
  Order(net::ReceivedRequest&& received, const Key* caller);
  Order(const Order&) = delete;
  Order& operator=(const Order&) = delete;

  net::ReceivedRequest request;
  const Key* key;
  Address address;
  Endpoint endpoint;
  Api api;

  JsonObject body;
  std::string model;
  bool stream = false;
  bool runs_once = false;  // a target that has taken it may have acted on the world
  const Route* route = nullptr;
  routing::Demand demand;
  PromptSurvey survey;

  std::optional<std::string> tenant, budget, tags, spans;
  std::vector<Clause> own_clauses;
  std::optional<TraceParent> trace;
};

// Reads a call of a model as far as it can, and says what stopped it.
std::optional<Problem> read_call(Order& order, const Plan& plan, Pins& pins);
// Any other request goes to one target, which is then the only bit in its demand's mask.
std::optional<Problem> read_passage(Order& order, const Plan& plan, Pins& pins,
                                    const std::function<bool(const Upstream&)>& is_healthy);

bool speaks(const Upstream& upstream, Api api);  // or might

}  // namespace tokenpace::gateway
