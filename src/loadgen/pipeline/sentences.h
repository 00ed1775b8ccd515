#pragma once
// Cuts an answer into sentences to be spoken, as it streams in.

#include <cstddef>
#include <deque>
#include <string>
#include <string_view>

namespace tokenpace::pipeline {

// The sentences are the same wherever the input is split. Each is plain text with a word in it.
class SentenceSplitter {
 public:
  // A longer one is cut at a comma or a space, so that a model that never stops is still heard.
  static constexpr std::size_t longest_sentence = 300;

  void add(std::string_view text);
  void finish();  // What is left is the last sentence.

  [[nodiscard]] bool empty() const { return ready_.empty(); }
  // The next sentence, and those after it for as long as all fit in `join_up_to` bytes.
  std::string take(std::size_t join_up_to = 0);

 private:
  void push(char c);
  void cut(std::size_t size);

  std::string pending_;
  std::deque<std::string> ready_;
};

}  // namespace tokenpace::pipeline
