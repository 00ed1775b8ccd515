#pragma once
// Reduces a span's attributes and events to what is kept. Each format's reader feeds one.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "traces/conventions.h"

namespace tokenpace::traces {

// A number may come as text, and a text as a number.
struct AttributeValue {
  std::string_view text;
  std::optional<double> number;
};

struct SpanBatch {
  std::vector<Span> spans;
  std::int64_t invalid = 0;  // with no ids, or with times that cannot be
  std::int64_t surplus = 0;  // past the builder's limit
};

class SpanBuilder {
 public:
  static constexpr std::size_t longest_name = 128;

  // `kept` are the attributes that become tags, beside the service, release and environment.
  // Spans past `most_spans` are only counted.
  explicit SpanBuilder(std::vector<std::string> kept = {}, std::size_t most_spans = SIZE_MAX)
      : kept_(std::move(kept)), most_spans_(most_spans) {}

  // Those that follow are of this resource. Its attributes come before any of its spans.
  void begin_resource();
  void add_resource_attribute(std::string_view key, const AttributeValue& value);

  // The reader sets its ids, name, times and status, in any order with these.
  Span& span() { return span_; }
  [[nodiscard]] bool wants(std::string_view key) const;
  void add_attribute(std::string_view key, const AttributeValue& value);
  void add_event(std::string_view name, WallTime at);
  void add_trace_state(std::string_view text);
  void end_span();

  SpanBatch take() { return std::exchange(batch_, {}); }

 private:
  SpanFacts& facts();
  void add_fact(const Meaning& meaning, const AttributeValue& value);
  void settle_role();
  void settle_call();

  std::vector<std::string> kept_;
  std::size_t most_spans_;
  std::shared_ptr<Resource> resource_ = std::make_shared<Resource>();
  Span span_;
  std::shared_ptr<SpanFacts> facts_;
  std::optional<WallTime> first_chunk_at_, first_token_at_;
  std::int64_t cache_write_tokens_ = 0;
  bool name_tells_ = false;
  SpanBatch batch_;
};

// From nanoseconds since 1970.
WallTime time_of_nanos(std::uint64_t nanos);

}  // namespace tokenpace::traces
