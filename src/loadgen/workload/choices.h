#pragma once
// The choices of a multiple-choice question, in the shapes that public sets and spreadsheets use.

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "loadgen/workload/table.h"

namespace tokenpace::loadgen {

// Two lists, and then lettered columns.
constexpr std::array<std::string_view, 12> choice_names{"choices", "options", "A", "B", "C", "D",
                                                        "E",       "F",       "G", "H", "I", "J"};

// Those of the present row, in the order of their letters. `first` is where choice_names start in
// the table's names. Throws Error.
std::vector<std::string> choices_in(const Table& table, std::size_t first);

}  // namespace tokenpace::loadgen
