#include "traces/receiver/otlp_http.h"

#include <fmt/format.h>
#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <memory>
#include <protozero/pbf_writer.hpp>

#include "base/error.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "base/units.h"

namespace tokenpace::traces {
namespace {

constexpr const char *json_type = "application/json", *protobuf_type = "application/x-protobuf";

std::string type_of(const net::HttpHead& head) {
  const std::string_view value = find_header(head.headers, "content-type");
  return lower(trim(value.substr(0, value.find(';'))));
}

Refusal too_large(std::string_view what) {
  return {413, fmt::format("The request has more than {}. Send smaller batches, with "
                           "OTEL_BSP_MAX_EXPORT_BATCH_SIZE.",
                           what)};
}

// It stops once the body is over the limit. A gzip file may have several members.
std::optional<Refusal> inflate_body(std::string& body) {
  constexpr int gzip_or_zlib = MAX_WBITS + 32;
  z_stream stream{};
  if (inflateInit2(&stream, gzip_or_zlib) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> ender(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<const Bytef*>(body.data());
  stream.avail_in = static_cast<uInt>(body.size());
  std::string plain;
  std::array<char, 65'536> piece{};
  for (int status = Z_OK;
       (status != Z_STREAM_END || stream.avail_in > 0) && plain.size() <= most_request_bytes;) {
    if (status == Z_STREAM_END) inflateReset(&stream);
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END)
      return Refusal{400, "The body is cut short, or is not compressed as Content-Encoding says."};
    plain.append(piece.data(), piece.size() - stream.avail_out);
  }
  body.swap(plain);
  return std::nullopt;
}

// A parsed key or value takes about 30 bytes, however short its text.
bool has_too_many_values(std::string_view json) {
  if (json.size() <= most_json_values) return false;
  std::size_t values = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < json.size(); ++i) {
    const char c = json[i];
    if (c == '\\') ++i;
    if (c == '"') quoted = !quoted;
    if (!quoted && (c == ',' || c == ':' || c == '[')) ++values;
  }
  return values > most_json_values;
}

net::Response response_of(const net::HttpHead& head, int status, const auto& write_json,
                          const auto& write_protobuf) {
  const bool is_json = type_of(head) != protobuf_type;
  net::Response response{status, {{"Content-Type", is_json ? json_type : protobuf_type}}};
  if (is_json) {
    JsonWriter json(response.body);
    write_json(json.begin_object());
    json.end_object();
  } else {
    protozero::pbf_writer message(response.body);
    write_protobuf(message);
  }
  return response;
}

}  // namespace

std::optional<Signal> signal_of(const net::HttpHead& head) {
  const std::string_view path = std::string_view(head.target).substr(0, head.target.find('?'));
  if (head.method != "POST") return std::nullopt;
  if (path == "/v1/traces") return Signal::traces;
  if (path == "/v1/metrics") return Signal::metrics;
  return path == "/v1/logs" ? std::optional(Signal::logs) : std::nullopt;
}

std::variant<SpanBatch, Refusal> read_export(net::ReceivedRequest& request,
                                             const std::vector<std::string>& attributes,
                                             GatewaySpans gateway_spans) {
  std::string body = std::move(request.body);
  const std::string type = type_of(request.head);
  const std::string encoding = lower(find_header(request.head.headers, "content-encoding"));
  if (type != json_type && type != protobuf_type)
    return Refusal{415,
                   fmt::format("The Content-Type must be {} or {}.", protobuf_type, json_type)};
  if (!is_one_of(encoding, {"", "identity", "gzip", "deflate"}))
    return Refusal{415, "The Content-Encoding must be gzip or deflate, or be left out."};
  if (is_one_of(encoding, {"gzip", "deflate"}) && body.size() <= most_request_bytes) {
    if (auto refusal = inflate_body(body)) return *refusal;
  }
  if (body.size() > most_request_bytes)
    return too_large(fmt::format("{} MiB, uncompressed", most_request_bytes >> 20U));
  if (type == json_type && has_too_many_values(body))
    return too_large(count_of(most_json_values, "JSON value"));

  SpanBuilder builder(attributes, most_request_spans);
  try {
    if (type == json_type) {
      JsonParser parser;
      read_otlp_json(parser.parse(body), builder, gateway_spans);
    } else {
      read_otlp_protobuf(body, builder, gateway_spans);
    }
  } catch (const Error& error) {
    return Refusal{400, fmt::format("The body is unreadable: {} {}", error.what(), error.fix())};
  }
  SpanBatch batch = builder.take();
  if (batch.surplus > 0) return too_large(count_of(most_request_spans, "span"));
  return batch;
}

// A google.rpc.Status.
net::Response refusal_for(const net::HttpHead& head, const Refusal& refusal) {
  net::Response response = response_of(
      head, refusal.status, [&](JsonWriter& json) { json.text("message", refusal.message); },
      [&](protozero::pbf_writer& status) { status.add_string(2, refusal.message); });
  if (refusal.status == 429 || refusal.status == 503)
    response.headers.push_back({"Retry-After", "1"});
  return response;
}

net::Response success_for(const net::HttpHead& head, std::int64_t rejected_spans,
                          std::string_view why) {
  return response_of(
      head, 200,
      [&](JsonWriter& json) {
        if (rejected_spans == 0) return;
        json.key("partialSuccess").begin_object();
        json.text("rejectedSpans", fmt::to_string(rejected_spans)).text("errorMessage", why);
        json.end_object();
      },
      [&](protozero::pbf_writer& message) {
        if (rejected_spans == 0) return;
        protozero::pbf_writer partial(message, 1);
        partial.add_int64(1, rejected_spans);
        partial.add_string(2, why.data(), why.size());
      });
}

}  // namespace tokenpace::traces
