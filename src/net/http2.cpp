#include "net/http2.h"

#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>
#include <vector>

#include "base/units.h"

namespace tokenpace::net {
namespace {

// Large enough that our window never holds a token back.
constexpr std::uint32_t stream_window = 1U << 24U;
// The most that the gateway may have to buffer for a client that has stopped reading.
constexpr std::uint32_t proxy_window = 1U << 18U;
constexpr std::int32_t connection_window = 1U << 30U;

std::string_view text_of(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

Headers fields_of(std::string_view head, bool tls) {
  const auto lines = split(head, '\n');
  const auto start = split(lines[0], ' ');
  Headers fields{{":method", std::string(start[0])},
                 {":scheme", tls ? "https" : "http"},
                 {":authority", ""},
                 {":path", std::string(start[1])}};
  for (const std::string_view line : std::span(lines).subspan(1)) {
    const std::size_t colon = line.find(':');
    Header field{lower(line.substr(0, colon)), std::string(trim(line.substr(colon + 1)))};
    if (field.name == "host") {
      fields[2].value = field.value;
    } else if (field.name != "connection" && field.name != "keep-alive") {
      fields.push_back(std::move(field));
    }
  }
  return fields;
}

}  // namespace

struct Http2Connection::Callbacks {
  static Http2Connection& of(void* user) { return *static_cast<Http2Connection*>(user); }

  static ssize_t body(nghttp2_session* /*session*/, std::int32_t id, std::uint8_t* buffer,
                      std::size_t size, std::uint32_t* flags, nghttp2_data_source* /*source*/,
                      void* user) {
    Request* request = of(user).find(id);
    if (request == nullptr) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    const std::size_t copied = request->body.copy(reinterpret_cast<char*>(buffer), size);
    request->body.remove_prefix(copied);
    if (request->body.empty()) {
      *flags |= NGHTTP2_DATA_FLAG_EOF;
      request->receiver->on_stream_sent();
    }
    return static_cast<ssize_t>(copied);
  }

  static int field(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                   const std::uint8_t* name, std::size_t name_size, const std::uint8_t* value,
                   std::size_t value_size, std::uint8_t /*flags*/, void* user) {
    Request* request = of(user).find(frame->hd.stream_id);
    if (request == nullptr || request->replied) return 0;
    request->head_bytes += name_size + value_size + 4;
    if (request->head_bytes > HttpParser::max_head_bytes) {
      of(user).end(frame->hd.stream_id, End::malformed, "headers over the limit of 64 KiB");
      return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    const std::string_view text = text_of(value, value_size);
    if (text_of(name, name_size) == ":status") {
      std::from_chars(text.data(), text.data() + text.size(), request->head.status);
    } else {
      request->head.headers.push_back({std::string(text_of(name, name_size)), std::string(text)});
    }
    return 0;
  }

  static int data(nghttp2_session* session, std::uint8_t /*flags*/, std::int32_t id,
                  const std::uint8_t* bytes, std::size_t size, void* user) {
    Http2Connection& self = of(user);
    nghttp2_session_consume_connection(session, size);
    Request* request = self.find(id);
    if (request == nullptr) return 0;
    request->uncredited += size;
    if (!request->paused)
      nghttp2_session_consume_stream(session, id, std::exchange(request->uncredited, 0));
    const std::string_view text = text_of(bytes, size);
    // A read has its last packet's time, and that packet may have been another stream's.
    Arrival arrival = self.arrival_;
    if (text.data() + size != self.reading_.data() + self.reading_.size()) arrival.stamped = false;
    request->receiver->on_stream_body(text, arrival);
    return 0;
  }

  static int frame(nghttp2_session* session, const nghttp2_frame* frame, void* user) {
    Http2Connection& self = of(user);
    const nghttp2_frame_hd& header = frame->hd;
    if (header.type == NGHTTP2_SETTINGS || header.type == NGHTTP2_GOAWAY) {
      self.limit_ = std::min<std::size_t>(
          nghttp2_session_get_remote_settings(session, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS),
          most_streams);
      self.draining_ = self.draining_ || header.type == NGHTTP2_GOAWAY || self.limit_ == 0;
      self.greeting_.cancel();
      self.changed_.set({});
    }
    if (header.type == NGHTTP2_GOAWAY) self.last_taken_ = frame->goaway.last_stream_id;
    Request* request = self.find(header.stream_id);
    if (request == nullptr || (header.type != NGHTTP2_HEADERS && header.type != NGHTTP2_DATA)) {
      return 0;
    }
    if (header.type == NGHTTP2_HEADERS && !request->replied) {
      const HttpHead head = std::exchange(request->head, {});
      request->replied = head.status >= 200;
      if (request->replied) request->receiver->on_stream_head(head, self.arrival_);
    }
    if ((header.flags & NGHTTP2_FLAG_END_STREAM) != 0)
      self.end(header.stream_id, End::complete, "");
    return 0;
  }

  static int closed(nghttp2_session* /*session*/, std::int32_t id, std::uint32_t code, void* user) {
    Http2Connection& self = of(user);
    const End refusal =
        self.last_taken_ > 0 && id > self.last_taken_ ? End::left_over : End::refused;
    self.end(id, code == NGHTTP2_REFUSED_STREAM ? refusal : End::reset,
             nghttp2_http2_strerror(code));
    return 0;
  }

  static const nghttp2_session_callbacks* all() {
    static const nghttp2_session_callbacks* const callbacks = [] {
      nghttp2_session_callbacks* made = nullptr;
      if (nghttp2_session_callbacks_new(&made) != 0) throw std::bad_alloc();
      nghttp2_session_callbacks_set_on_header_callback(made, field);
      nghttp2_session_callbacks_set_on_data_chunk_recv_callback(made, data);
      nghttp2_session_callbacks_set_on_frame_recv_callback(made, frame);
      nghttp2_session_callbacks_set_on_stream_close_callback(made, closed);
      return made;
    }();
    return callbacks;
  }
};

Http2Connection::Http2Connection(Loop& loop, const Route& route, std::unique_ptr<Stream> stream,
                                 bool single_use, std::function<void()> on_change)
    : route_(route),
      stream_(std::move(stream)),
      changed_(loop, std::move(on_change)),
      greeting_(loop,
                [this] {
                  close(End::malformed,
                        "no HTTP/2 greeting within " + format_duration(route_.connect_timeout));
                }),
      single_use_(single_use) {
  stream_->set_listener(*this);
  nghttp2_option* options = nullptr;
  if (nghttp2_option_new(&options) != 0) throw std::bad_alloc();
  nghttp2_option_set_no_auto_window_update(options, 1);
  const int failure = nghttp2_session_client_new2(&session_, Callbacks::all(), this, options);
  nghttp2_option_del(options);
  if (failure != 0) throw std::bad_alloc();
  const std::array<nghttp2_settings_entry, 2> settings{
      {{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
       {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, route.timed ? stream_window : proxy_window}}};
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, 0, connection_window);
  greeting_.set(now() + route.connect_timeout);
  flush();
}

// NOLINTNEXTLINE(bugprone-exception-escape): only a broken event loop throws, which is fatal.
Http2Connection::~Http2Connection() {
  nghttp2_session_del(session_);
  Stream::discard(std::move(stream_));
}

std::size_t Http2Connection::room() const {
  if (!stream_ || draining_) return 0;
  return limit_.value_or(1) - std::min(limit_.value_or(1), requests_.size());
}

Http2Connection::Opened Http2Connection::open(std::string_view request, Receiver& receiver) {
  const std::size_t head_end = request.find("\r\n\r\n");
  const std::string_view body = request.substr(head_end + 4);
  Headers fields = fields_of(request.substr(0, head_end), route_.origin.tls());
  std::vector<nghttp2_nv> pairs;
  for (auto& [name, value] : fields) {
    pairs.push_back({reinterpret_cast<std::uint8_t*>(name.data()),
                     reinterpret_cast<std::uint8_t*>(value.data()), name.size(), value.size(),
                     NGHTTP2_NV_FLAG_NONE});
  }
  const nghttp2_data_provider provider{.source = {}, .read_callback = Callbacks::body};
  Opened opened{.alone = requests_.empty()};
  opened.id = nghttp2_submit_request(session_, nullptr, pairs.data(), pairs.size(),
                                     body.empty() ? nullptr : &provider, nullptr);
  if (opened.id < 0) throw std::bad_alloc();
  constexpr std::int32_t last_id_to_use = 1U << 30U;
  draining_ = single_use_ || opened.id > last_id_to_use;

  requests_.emplace(opened.id, Request{.receiver = &receiver, .body = body});
  ++urgent_;
  attend();
  opened.round_trip = stream_->begin_timing();
  opened.at = flush();
  return opened;
}

Http2Connection::Request* Http2Connection::find(std::int32_t id) {
  const auto found = requests_.find(id);
  return found == requests_.end() ? nullptr : &found->second;
}

bool Http2Connection::has_sent(std::int32_t id) {
  const Request* request = find(id);
  return request == nullptr || request->body.empty();
}

void Http2Connection::relax(std::int32_t id) {
  Request* request = find(id);
  if (request != nullptr && std::exchange(request->urgent, false)) --urgent_;
  attend();
}

void Http2Connection::pause(std::int32_t id, bool paused) {
  Request* request = find(id);
  if (request == nullptr) return;
  request->paused = paused;
  if (paused) return;
  nghttp2_session_consume_stream(session_, id, std::exchange(request->uncredited, 0));
  flush();
}

void Http2Connection::retire_if_idle() {
  if (!requests_.empty()) return;
  draining_ = true;
  changed_.set({});
}

void Http2Connection::attend() {
  if (!stream_) return;
  const Attention unhurried = requests_.empty() ? Attention::idle : Attention::timed;
  stream_->set_attention(urgent_ > 0 ? Attention::urgent : unhurried);
}

void Http2Connection::forget(std::int32_t id) {
  relax(id);
  requests_.erase(id);
  attend();
  changed_.set({});
}

void Http2Connection::cancel(std::int32_t id) {
  if (find(id) == nullptr) return;
  forget(id);
  nghttp2_submit_rst_stream(session_, NGHTTP2_FLAG_NONE, id, NGHTTP2_CANCEL);
  flush();
}

void Http2Connection::end(std::int32_t id, End how, const std::string& message) {
  const Request* request = find(id);
  if (request == nullptr) return;
  Receiver& receiver = *request->receiver;
  served_ = served_ || how == End::complete;
  // A server that refuses one request would refuse it again here.
  draining_ = draining_ || how == End::refused;
  forget(id);
  receiver.on_stream_end(how, message, arrival_);
}

void Http2Connection::close(End how, const std::string& message) {
  Stream::discard(std::move(stream_));
  greeting_.cancel();
  changed_.set({});
  while (!requests_.empty()) end(requests_.begin()->first, how, message);
}

Instant Http2Connection::flush() {
  if (in_library_ || !stream_) return now();
  // A server's window may take a whole large body, which the stream would then hold a second time.
  constexpr std::size_t slice_bytes = std::size_t{1} << 18U;
  std::optional<Instant> first_at;
  for (bool more = true; more && stream_->unsent_bytes() < slice_bytes;) {
    std::string out;
    in_library_ = true;
    while (more && out.size() < slice_bytes) {
      const std::uint8_t* bytes = nullptr;
      const ssize_t size = nghttp2_session_mem_send(session_, &bytes);
      more = size > 0;
      if (more) out += text_of(bytes, size);
    }
    in_library_ = false;
    if (out.empty()) break;
    const Instant at = stream_->write(out);
    first_at = first_at.value_or(at);
  }
  return first_at ? *first_at : now();
}

void Http2Connection::on_bytes(std::string_view bytes, const Arrival& arrival) {
  arrival_ = arrival;
  if (!limit_ && bytes.starts_with("HTTP/")) {
    close(End::malformed, "the server does not speak HTTP/2");
    return;
  }
  reading_ = bytes;
  in_library_ = true;
  const ssize_t read = nghttp2_session_mem_recv(
      session_, reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  in_library_ = false;
  flush();
  if (read < 0 || nghttp2_session_want_read(session_) == 0) {
    close(End::malformed, "the server broke the rules of HTTP/2");
  }
}

void Http2Connection::on_closed(const std::string& error, const Arrival& arrival) {
  arrival_ = arrival;
  close(limit_ ? End::lost : End::malformed, limit_ ? error : "the server does not speak HTTP/2");
}

}  // namespace tokenpace::net
