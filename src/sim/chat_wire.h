#pragma once
#include <cstdint>
#include <string>
#include <string_view>

#include "sim/chat_request.h"

namespace tokenpace::sim {

// What the simulated server knows about a reply by its end.
struct Account {
  std::int64_t cached_tokens = 0;
  Duration queue{}, prefill{}, decode{};
};

// Writes one job's reply in OpenAI's chat format, appending to `out`.
class ChatWire {
 public:
  ChatWire(const Settings& settings, const Job& job);

  void preamble(std::string& out) const;
  void tokens(std::string& out, std::int64_t first, std::int64_t count) const;
  void error(std::string& out) const;
  void ending(std::string& out, const Account& account) const;
  [[nodiscard]] std::string whole_reply(const Account& account) const;

 private:
  void open_event(std::string& out) const;
  void close_event(std::string& out) const;
  void event(std::string& out, std::string_view data) const;
  void append_text(std::string& out, std::int64_t first, std::int64_t count) const;
  void append_usage(std::string& out, const Account& account) const;
  [[nodiscard]] std::string_view finish_reason() const { return job_.capped ? "length" : "stop"; }

  const Settings& settings_;
  const Job& job_;
  std::string opening_;  // what every chunk starts with
};

std::string refusal_body(const Refusal& refusal);
std::string models_body(const Settings& settings);

}  // namespace tokenpace::sim
