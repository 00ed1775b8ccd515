#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <array>
#include "core/chat.h"
#include "workload/table.h"

namespace tokenpace {

// One entry of the user's prompts.
struct UserPrompt {
  Chat chat;
  std::optional<std::int64_t> output_cap;
  bool conversation = false;
  std::vector<std::string> later_turns;  // the user's side of a conversation
  bool answer_dropped = false;           // the entry ended in the reply that it expects

  bool operator==(const UserPrompt&) const = default;
};

// The fields that may hold a prompt: `column` alone where the user chose one.
std::vector<std::string_view> prompt_names(const std::optional<std::string>& column);
// Those, and all the others that a row may have.
std::vector<std::string_view> row_names(const std::optional<std::string>& column);

// A question's choices: a list, or lettered columns. `first` is where these start in the table's
// names.
constexpr std::array<std::string_view, 7> choice_names{"choices", "options", "A", "B",
                                                       "C",       "D",       "E"};
std::vector<std::string> choices_in(Table& table, std::size_t first);

// Reads the present row of a table made with row_names(). It has no message where it is a
// conversation in which the user never speaks. Throws Error.
UserPrompt read_prompt_row(Table& table, const std::optional<std::string>& column);

}  // namespace tokenpace
