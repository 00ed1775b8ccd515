#pragma once

// Lossy compression, which keeps the passages of a text that are relevant to a question.

#include <string>
#include <string_view>

namespace tokenpace::gateway::compression {

// About the share `keep` of a text: the passages that BM25 ranks highest for the question, in their
// own order, with each cut marked. Of JSON it keeps items of the longest list, and stays JSON. Code
// comes back whole, and so does a text in which the question singles out no passage.
std::string excerpt_of(std::string_view text, std::string_view question, double keep);

}  // namespace tokenpace::gateway::compression
