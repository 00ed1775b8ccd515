#pragma once
// Finds the answer that a reply finally gives, when it may weigh several on the way.

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "loadgen/workload/written_number.h"

namespace tokenpace::loadgen {

struct ModelAnswer {
  std::string_view text;
  bool cut_short = false;  // by the cap on its tokens, perhaps before it decided
};

// An index into `labels`, which are bare().
std::optional<std::size_t> final_label(const ModelAnswer& answer,
                                       std::span<const std::string> labels);
// An index into the alphabet.
std::optional<std::size_t> final_letter(const ModelAnswer& answer);
std::optional<WrittenNumber> final_number(std::string_view reply);
// What follows a closing "So the answer is", or the like. Nothing for a reply without one.
std::optional<std::string_view> conclusion_of(std::string_view text);

// The index in the alphabet of "B", "(B)", "b)" or "B.".
std::optional<std::size_t> as_letter(std::string_view text);

// The usual labels that go with this one, itself among them: yes and no. Empty for other words.
std::span<const std::string> usual_labels_with(const std::string& label);

// Does a word such as "not" come just before that place?
bool is_denied(std::string_view text, std::size_t begin);

}  // namespace tokenpace::loadgen
