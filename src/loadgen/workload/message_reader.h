#pragma once
// The messages of a row, in the shapes that APIs and public sets give them.

#include <string>
#include <string_view>

#include "loadgen/workload/prompt_row.h"

namespace tokenpace::loadgen {

// Adds them to a prompt. Throws Error, with the table's present line.
class MessageReader {
 public:
  MessageReader(const Table& table, UserPrompt& prompt)
      : table_(table), prompt_(prompt), chat_(prompt.chat) {}

  void add_system(std::string_view text);  // unless it is blank
  void add_user(std::string_view text);
  std::string content_text(Json content);  // of a string, or a list of parts

  void read_messages(Json list);
  // The model's side is left out: its real replies take that place.
  void read_conversation(Json list);
  // MT-Bench lists the user's side alone, and Arena-Hard wraps each turn in an object.
  void read_user_turns(Json list);

 private:
  [[nodiscard]] Role role_of(Json entry) const;
  void read_calls(Json entry, Message& message);

  const Table& table_;
  UserPrompt& prompt_;
  Chat& chat_;
};

}  // namespace tokenpace::loadgen
