#pragma once
// A log of when the simulator sent each token, against which a client's timing can be checked.

#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/file.h"

namespace tokenpace::sim {

// When one reply's tokens really left.
struct Sent {
  std::string id;
  Instant received_at;
  // The kernel's own time for the first; for the rest, the clock just before each was sent.
  std::vector<Instant> tokens;

  struct Sound {
    Instant chunk_left_at;  // the kernel's time for the first chunk that is audible
    Instant heard_at;       // by a player that is given each chunk as it leaves
    Duration leading_silence{};
  };
  std::optional<Sound> sound;
  std::optional<Arrival> speech_end;  // of the last sample of the speech that it answers
  std::optional<Instant> opened_at;   // of its WebSocket
};

// One line of JSON for each reply.
class SendLog {
 public:
  explicit SendLog(const std::string& path) : file_(path) {}  // Throws Error.

  void add(const Sent& sent);
  void flush();  // Throws Error.

 private:
  OutputFile file_;
  std::string pending_;
};

}  // namespace tokenpace::sim
