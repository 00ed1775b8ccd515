#pragma once
// OTLP's requests and replies over HTTP: their paths, types, compression and limits.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "net/server.h"
#include "traces/otlp.h"

namespace tokenpace::traces {

// Of one request. Together they bound the memory that reading it takes.
constexpr std::size_t most_request_bytes = std::size_t{20} << 20U;  // after decompression
constexpr std::size_t most_request_spans = 50'000, most_json_values = 1'000'000;

// An SDK sends all three signals to one endpoint.
enum class Signal : std::uint8_t { traces, metrics, logs };
std::optional<Signal> signal_of(const net::HttpHead& head);  // absent for any other request

struct Refusal {
  int status = 400;
  std::string message;  // the cause and the fix
};

// `attributes` are those that become tags. It takes the request's body.
std::variant<SpanBatch, Refusal> read_export(net::ReceivedRequest& request,
                                             const std::vector<std::string>& attributes,
                                             GatewaySpans gateway_spans = GatewaySpans::kept);

// These are in the type of the request. A 429 or 503 says when to try again.
net::Response refusal_for(const net::HttpHead& head, const Refusal& refusal);
net::Response success_for(const net::HttpHead& head, std::int64_t rejected_spans = 0,
                          std::string_view why = {});

}  // namespace tokenpace::traces
