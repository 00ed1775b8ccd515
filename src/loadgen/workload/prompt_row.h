#pragma once
// Reads one row of a prompt file as a prompt.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "loadgen/workload/table.h"
#include "model/chat.h"

namespace tokenpace::loadgen {

// One entry of the user's prompts.
struct UserPrompt {
  Chat chat;
  std::optional<std::int64_t> output_cap;
  bool conversation = false;
  std::vector<std::string> later_turns;  // the user's side of a conversation
  bool answer_dropped = false;           // the entry ended in the reply that it expects
  std::vector<std::string_view> unused;  // fields that look like part of a request

  bool operator==(const UserPrompt&) const = default;
};

// The fields that may hold a prompt or its messages: `column` alone where the user chose one.
std::vector<std::string_view> header_names(const std::optional<std::string>& column);
// Those, and all the others that a row may have.
std::vector<std::string_view> row_names(const std::optional<std::string>& column);

// Reads the present row of a table made with row_names(). It has no message where it is a
// conversation in which the user never speaks. Throws Error.
UserPrompt read_prompt_row(Table& table, const std::optional<std::string>& column);

}  // namespace tokenpace::loadgen
