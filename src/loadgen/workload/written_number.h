#pragma once
// Numbers in answers, as they are written with a decimal point or a decimal comma.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tokenpace::loadgen {

// Its two readings, each in plain digits with a point: 1,250 is "1250" or "1.250". A reading is
// absent where the number cannot be written so.
struct WrittenNumber {
  std::optional<std::string> with_point, with_comma;

  [[nodiscard]] bool ambiguous() const {
    return with_point && with_comma && with_point != with_comma;
  }
};

// Nothing unless the text is one number, with at most a currency or a per cent sign.
std::optional<WrittenNumber> as_number(std::string_view text);
std::vector<WrittenNumber> numbers_in(std::string_view text);

bool same_number(double a, double b);
bool same_number(const std::string& a, const std::string& b);  // of two readings

}  // namespace tokenpace::loadgen
