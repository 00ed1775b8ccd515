#include "llm/dialect/sse.h"

#include <algorithm>
#include <utility>

namespace tokenpace::sse {
namespace {

constexpr std::size_t max_stray_bytes = 4096;

// Two memchr calls are several times quicker than find_first_of. The window keeps a stream that
// has only CRs from being scanned to its end for every line.
std::size_t find_line_end(std::string_view input) {
  constexpr std::size_t window = 1024;
  for (std::size_t from = 0; from < input.size(); from += window) {
    const std::string_view part = input.substr(from, window);
    const std::size_t lf = part.find('\n');
    const std::size_t end = std::min(lf, part.substr(0, lf).find('\r'));
    if (end != std::string_view::npos) return from + end;
  }
  return input.size();
}

}  // namespace

void Decoder::forget_delivered_event() {
  if (!std::exchange(delivered_, false)) return;
  type_.clear();
  data_.clear();
  has_data_ = false;
}

bool Decoder::take_line(std::string_view line) {
  constexpr std::string_view bom = "\xEF\xBB\xBF";
  if (std::exchange(first_line_, false) && line.starts_with(bom)) line.remove_prefix(bom.size());
  if (line.empty()) {
    event_bytes_ = 0;
    if (!has_data_) type_.clear();
    return delivered_ = has_data_;
  }
  const std::size_t colon = std::min(line.find(':'), line.size());
  const std::string_view field = line.substr(0, colon);
  std::string_view value = line.substr(std::min(colon + 1, line.size()));
  if (value.starts_with(' ')) value.remove_prefix(1);

  if (field == "data" || field == "error") {
    if (std::exchange(has_data_, true)) data_ += '\n';
    data_ += value;
    if (field == "error") type_ = field;
  } else if (field == "event") {
    type_ = value;
  } else if (field.empty()) {
    // Keep-alive comments may go on for minutes with no blank line between them.
    if (!has_data_) event_bytes_ = 0;
  } else if (field != "id" && field != "retry") {
    stray_ += line.substr(0, max_stray_bytes - stray_.size());
  }
  return false;
}

// Nearly every event is one line of data that arrives whole, and needs no copy.
std::optional<Event> Decoder::take_plain_event(std::string_view& input) {
  constexpr std::string_view field = "data: ", blank_line = "\n\n";
  if (event_bytes_ > 0 || has_data_ || !type_.empty() || !input.starts_with(field)) return {};
  const std::size_t end = find_line_end(input);
  if (end > max_event_bytes_ || !input.substr(end).starts_with(blank_line)) return {};
  const Event event{.data = input.substr(field.size(), end - field.size())};
  input.remove_prefix(end + blank_line.size());
  first_line_ = after_cr_ = false;
  return event;
}

Step Decoder::next(std::string_view& input) {
  forget_delivered_event();
  if (const auto event = take_plain_event(input)) return *event;
  while (event_bytes_ <= max_event_bytes_) {
    if (!input.empty() && std::exchange(after_cr_, false) && input[0] == '\n') {
      input.remove_prefix(1);
    }
    if (input.empty()) return NeedMore{};
    const std::size_t end = find_line_end(input);
    event_bytes_ += end;
    if (event_bytes_ > max_event_bytes_) break;

    std::string_view line = input.substr(0, end);
    if (end == input.size()) {
      partial_line_ += line;
      input = {};
      return NeedMore{};
    }
    after_cr_ = input[end] == '\r';
    input.remove_prefix(end + 1);
    if (!partial_line_.empty()) line = partial_line_.append(line);
    const bool complete = take_line(line);
    partial_line_.clear();
    if (complete) return Event{.type = type_, .data = data_};
  }
  return TooLarge{};
}

Step Decoder::finish() {
  std::string_view blank_line = "\r\r";
  return next(blank_line);
}

bool Decoder::has_partial_event() const {
  return !partial_line_.empty() || (has_data_ && !delivered_);
}

}  // namespace tokenpace::sse
