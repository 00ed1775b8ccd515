#include "net/websocket_frames.h"

#include <fmt/format.h>
#include <openssl/rand.h>
#include <wslay/wslay.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <new>
#include <span>
#include <utility>

#include "base/json.h"
#include "base/units.h"

namespace tokenpace::net {
namespace {

constexpr std::size_t most_control_bytes = 125, mask_bytes = 4;

bool is_control(std::uint8_t opcode) { return opcode >= static_cast<std::uint8_t>(Opcode::close); }

bool may_be_sent(int code) {
  return (code >= close_code::normal && code <= close_code::unsupported_data) ||
         (code >= close_code::invalid_data && code <= close_code::bad_gateway) ||
         (code >= 3000 && code < 5000);
}

// wslay accepts only the shortest form of a length.
std::uint64_t size_on_the_wire(const wslay_frame_iocb& frame) {
  const std::uint64_t length = frame.payload_length;
  const std::uint64_t long_length = length > 0xFFFF ? 8 : 2;
  return 2 + (length > most_control_bytes ? long_length : 0) + (frame.mask != 0 ? mask_bytes : 0) +
         length;
}

// Drawn many at a time, since a call of OpenSSL's costs more than masking a frame.
int next_mask(std::uint8_t* mask, std::size_t size, void* /*out*/) {
  thread_local std::array<std::uint8_t, 1024> pool;
  thread_local std::size_t left = 0;
  if (left < size) {
    RAND_bytes(pool.data(), static_cast<int>(pool.size()));
    left = pool.size();
  }
  left -= size;
  std::memcpy(mask, pool.data() + left, size);
  return 0;
}

void apply_mask(std::span<char> data, const char* mask) {
  std::array<char, 8> twice{};
  std::memcpy(twice.data(), mask, mask_bytes);
  std::memcpy(twice.data() + mask_bytes, mask, mask_bytes);
  std::uint64_t wide = 0;
  std::memcpy(&wide, twice.data(), sizeof wide);
  std::size_t at = 0;
  for (; at + sizeof wide <= data.size(); at += sizeof wide) {
    std::uint64_t word = 0;
    std::memcpy(&word, &data[at], sizeof word);
    word ^= wide;
    std::memcpy(&data[at], &word, sizeof word);
  }
  for (; at < data.size(); ++at) data[at] = static_cast<char>(data[at] ^ mask[at % mask_bytes]);
}

}  // namespace

// wslay writes only the header: it would mask a byte at a time.
void append_frame(std::string& out, Role sender, Opcode opcode, std::string_view data) {
  if (is_control(static_cast<std::uint8_t>(opcode))) data = data.substr(0, most_control_bytes);
  const wslay_frame_callbacks callbacks{
      .send_callback =
          [](const std::uint8_t* bytes, std::size_t size, int /*flags*/, void* text) {
            static_cast<std::string*>(text)->append(reinterpret_cast<const char*>(bytes), size);
            return static_cast<ssize_t>(size);
          },
      .genmask_callback = next_mask};
  wslay_frame_context* context = nullptr;
  if (wslay_frame_context_init(&context, &callbacks, &out) != 0) throw std::bad_alloc();
  wslay_frame_iocb frame{.fin = 1,
                         .opcode = static_cast<std::uint8_t>(opcode),
                         .payload_length = data.size(),
                         .mask = static_cast<std::uint8_t>(sender == Role::client)};
  wslay_frame_send(context, &frame);
  wslay_frame_context_free(context);
  const std::size_t start = out.size();
  out += data;
  if (sender == Role::client) apply_mask(std::span(out).subspan(start), &out[start - mask_bytes]);
}

std::string close_data(int code, std::string_view reason) {
  if (!may_be_sent(code)) return {};
  reason = reason.substr(0, most_control_bytes - 2);
  while (!is_utf8(reason)) reason.remove_suffix(1);
  return std::string{static_cast<char>(code / 256), static_cast<char>(code % 256)}.append(reason);
}

FrameDecoder::FrameDecoder(Role reader, std::size_t max_message_bytes)
    : reader_(reader), max_message_bytes_(max_message_bytes) {
  const wslay_frame_callbacks callbacks{
      .recv_callback = [](std::uint8_t* buffer, std::size_t room, int /*flags*/, void* bytes) {
        std::string_view& input = *static_cast<std::string_view*>(bytes);
        const std::size_t size = input.copy(reinterpret_cast<char*>(buffer), room);
        input.remove_prefix(size);
        return static_cast<ssize_t>(size);
      }};
  if (wslay_frame_context_init(&context_, &callbacks, &input_) != 0) throw std::bad_alloc();
}

FrameDecoder::~FrameDecoder() { wslay_frame_context_free(context_); }

void FrameDecoder::feed(std::string_view bytes) {
  input_ = bytes;
  fed_ += bytes.size();
}

std::optional<FrameDecoder::Item> FrameDecoder::next() {
  constexpr std::size_t worth_keeping = 32'768;
  if (!message_opcode_) {
    message_.clear();
    if (message_.capacity() > worth_keeping) std::string().swap(message_);
  }
  while (!broken_) {
    wslay_frame_iocb frame{};
    const ssize_t size = wslay_frame_recv(context_, &frame);
    if (size == WSLAY_ERR_WANT_READ) break;
    if (size < 0) return reject(close_code::protocol_error, "a frame's header is malformed");
    if (!frame_left_) {
      if (auto violation = begin_frame(frame)) return violation;
    }
    std::string_view data(reinterpret_cast<const char*>(frame.data), frame.data_length);
    frame_left_ = frame_left_.value_or(frame.payload_length) - data.size();
    const bool control = is_control(frame.opcode);
    const bool last = frame_left_ == 0U && frame.fin != 0;
    std::string& joined = control ? control_ : message_;
    if (!last || !joined.empty()) data = joined.append(data);
    if (frame_left_ == 0U) {
      frame_left_.reset();
      used_ += size_on_the_wire(frame);
    }
    if (!last) continue;
    const auto opcode = static_cast<Opcode>(frame.opcode);
    return complete(control ? opcode : std::exchange(message_opcode_, {}).value_or(opcode), data);
  }
  return std::nullopt;
}

std::optional<FrameDecoder::Item> FrameDecoder::begin_frame(const wslay_frame_iocb& frame) {
  if (frame.rsv != 0)
    return reject(close_code::protocol_error, "a frame uses an extension that was not agreed on");
  if ((frame.mask != 0) != (reader_ == Role::server))
    return reject(close_code::protocol_error, "a client's frames, and only those, must be masked");
  if (frame.opcode > WSLAY_PONG || (frame.opcode > WSLAY_BINARY_FRAME && !is_control(frame.opcode)))
    return reject(close_code::protocol_error, "a frame has an unknown opcode");
  if (is_control(frame.opcode)) {
    control_.clear();
    return std::nullopt;
  }
  if ((frame.opcode == WSLAY_CONTINUATION_FRAME) != message_opcode_.has_value())
    return reject(close_code::protocol_error, "a message's frames are out of order");
  if (frame.payload_length > max_message_bytes_ - message_.size()) {
    return reject(close_code::too_big,
                  fmt::format("a message is over the limit of {} bytes",
                              format_count(static_cast<std::int64_t>(max_message_bytes_))));
  }
  if (!message_opcode_) message_opcode_ = static_cast<Opcode>(frame.opcode);
  return std::nullopt;
}

FrameDecoder::Item FrameDecoder::complete(Opcode opcode, std::string_view data) {
  int code = 0;
  if (opcode == Opcode::close && data.empty()) {
    code = close_code::none;
  } else if (opcode == Opcode::close) {
    if (data.size() >= 2)
      code = (static_cast<std::uint8_t>(data[0]) * 256) + static_cast<std::uint8_t>(data[1]);
    if (!may_be_sent(code))
      return reject(close_code::protocol_error, "a close frame has no valid code");
    data.remove_prefix(2);
  }
  if ((opcode == Opcode::text || opcode == Opcode::close) && !is_utf8(data))
    return reject(close_code::invalid_data, "a frame's text is not UTF-8");
  return {.opcode = opcode, .data = data, .code = code};
}

FrameDecoder::Item FrameDecoder::reject(int code, std::string reason) {
  broken_ = true;
  message_opcode_.reset();
  control_ = std::move(reason);
  return {.opcode = Opcode::close, .data = control_, .code = code, .violation = true};
}

}  // namespace tokenpace::net
