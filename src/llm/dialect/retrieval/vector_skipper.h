#pragma once
// Steps over the vectors in a reply of embeddings as it arrives, without reading their numbers.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace tokenpace::llm::retrieval {

// A batch's reply has megabytes of numbers. Parsing them would delay every other reply on the
// thread, so each "embedding" becomes true, or false if it is empty or does not begin as a vector.
class VectorSkipper {
 public:
  explicit VectorSkipper(bool keep_first) : keeping_(keep_first) {}

  void add(std::string_view bytes, std::string& outline);  // appends what is left of the JSON

  // As a JSON array, even if it came in base64. Empty where it is not all numbers.
  [[nodiscard]] std::string first_vector() const;

 private:
  static constexpr std::size_t max_vector_bytes = std::size_t{4} << 20U;
  enum class State : std::uint8_t { between, string, escape, vector_start, vector };

  void take(char c, std::string& outline);

  State state_ = State::between;
  char closer_ = ']';
  bool keeping_;
  std::string first_;
};

}  // namespace tokenpace::llm::retrieval
