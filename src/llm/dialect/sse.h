#pragma once
// An incremental decoder for server-sent events.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

namespace tokenpace::sse {

struct Event {
  std::string_view type, data;
};
struct NeedMore {};
struct TooLarge {};
using Step = std::variant<Event, NeedMore, TooLarge>;

// Turns bytes into server-sent events, wherever the input is split.
//
// Two departures from the standard keep errors visible. A line `error: …` is an event of type
// "error", and lines that belong to no field are kept as stray text.
class Decoder {
 public:
  explicit Decoder(std::size_t max_event_bytes) : max_event_bytes_(max_event_bytes) {}

  // Consumes input up to the end of the next event, whose views last until the next call, or
  // as long as the input if that is shorter. TooLarge is final.
  [[nodiscard]] Step next(std::string_view& input);

  // At the end of the input: the event that lacks only its closing blank line, if any.
  [[nodiscard]] Step finish();

  [[nodiscard]] bool has_partial_event() const;
  [[nodiscard]] std::string_view stray_text() const { return stray_; }

 private:
  std::optional<Event> take_plain_event(std::string_view& input);
  bool take_line(std::string_view line);  // true where it completes an event
  void forget_delivered_event();

  std::size_t max_event_bytes_;
  std::size_t event_bytes_ = 0;
  std::string partial_line_, type_, data_, stray_;
  bool has_data_ = false;
  bool delivered_ = false;
  bool after_cr_ = false;
  bool first_line_ = true;
};

}  // namespace tokenpace::sse
