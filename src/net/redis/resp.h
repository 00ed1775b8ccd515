#pragma once

// Encodes and decodes Redis's protocol (RESP), with no I/O.

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct redisReader;

namespace tokenpace::redis {

using Words = std::initializer_list<std::string_view>;

std::string encode(Words command);

struct Reply {
  enum class Kind : std::uint8_t { nothing, value, error };

  Kind kind = Kind::nothing;
  std::string text;
  std::vector<std::string> items;  // of an array
};

class ReplyDecoder {
 public:
  ReplyDecoder();

  void feed(std::string_view bytes);
  std::optional<Reply> next();        // nothing until a whole one has come
  [[nodiscard]] bool broken() const;  // by bytes that are not Redis's

 private:
  std::unique_ptr<redisReader, void (*)(redisReader*)> reader_;
};

}  // namespace tokenpace::redis
