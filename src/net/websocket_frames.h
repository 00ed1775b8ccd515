#pragma once

// WebSocket frames to messages and back, on wslay, with no I/O.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

struct wslay_frame_context;
struct wslay_frame_iocb;

namespace tokenpace::net {

namespace close_code {
constexpr int normal = 1000, going_away = 1001, protocol_error = 1002, unsupported_data = 1003;
constexpr int none = 1005, abnormal = 1006;  // these two are never sent
constexpr int invalid_data = 1007, policy_violation = 1008, too_big = 1009, internal_error = 1011;
constexpr int service_restart = 1012, try_again_later = 1013, bad_gateway = 1014;
}  // namespace close_code

enum class Role : std::uint8_t { client, server };  // only a client masks what it sends
enum class Opcode : std::uint8_t { text = 1, binary = 2, close = 8, ping = 9, pong = 10 };

// A control frame's data is cut to the 125 bytes that it can hold.
void append_frame(std::string& out, Role sender, Opcode opcode, std::string_view data);
// The data of a close frame. A long reason is cut between characters.
std::string close_data(int code, std::string_view reason);

// Joins frames into messages, wherever the input is split.
class FrameDecoder {
 public:
  struct Item {
    Opcode opcode = Opcode::text;
    std::string_view data;  // of a close, its reason
    int code = 0;           // of a close
    // The input is broken, and nothing more is read. The item is the close that should answer it.
    bool violation = false;
  };

  FrameDecoder(Role reader, std::size_t max_message_bytes);
  ~FrameDecoder();
  FrameDecoder(const FrameDecoder&) = delete;
  FrameDecoder& operator=(const FrameDecoder&) = delete;

  // `bytes` must last until next() has given nothing.
  void feed(std::string_view bytes);
  // An item's data lasts until the next call.
  [[nodiscard]] std::optional<Item> next();

  [[nodiscard]] bool has_more() const { return fed_ > used_; }  // bytes after the last whole frame
  [[nodiscard]] std::size_t held_bytes() const { return message_.size(); }

 private:
  std::optional<Item> begin_frame(const wslay_frame_iocb& frame);
  Item complete(Opcode opcode, std::string_view data);
  Item reject(int code, std::string reason);

  Role reader_;
  std::size_t max_message_bytes_;
  wslay_frame_context* context_ = nullptr;
  std::string_view input_;
  std::uint64_t fed_ = 0, used_ = 0;
  std::optional<std::uint64_t> frame_left_;
  std::optional<Opcode> message_opcode_;  // while a message is incomplete
  std::string message_, control_;
  bool broken_ = false;
};

}  // namespace tokenpace::net
