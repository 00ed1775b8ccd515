#pragma once

// Reads users' text files, as editors and spreadsheets save them. Everything here throws Error.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace tokenpace::inline base {

// The encoding of this process's data files, where they have no byte-order mark. With none, UTF-8.
void set_data_encoding(const std::optional<std::string>& name);

// An open file that any number of readers can go through, each from the start. A pipe is first
// copied to a temporary file.
class InputFile {
 public:
  // Settings files are always UTF-8, so the data encoding does not apply to them.
  enum class Holds : std::uint8_t { data, settings };

  explicit InputFile(std::string path, Holds holds = Holds::data);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::size_t size() const;
  // As they are, for a file that is not text. There are fewer at its end.
  [[nodiscard]] std::string bytes(std::size_t offset, std::size_t count) const;
  // "prompts.csv:12: cause"
  [[nodiscard]] Error error(std::int64_t line, std::string_view cause, std::string fix) const;

 private:
  friend class TextReader;
  std::string path_;
  Holds holds_;
  std::shared_ptr<const int> descriptor_;
};

// Gives a file's text a block at a time: valid UTF-8, with no byte-order mark, and every line
// ending in LF. Bytes that are not text in the file's encoding are refused with their line.
class TextReader {
 public:
  explicit TextReader(InputFile file);
  ~TextReader();
  TextReader(const TextReader&) = delete;
  TextReader& operator=(const TextReader&) = delete;

  // Appends the next block. False at the end.
  bool read(std::string& text);

 private:
  enum class Block : std::uint8_t { more, last, invalid, zero_byte };

  void choose_encoding();
  Block decode_block(std::string& text);
  [[nodiscard]] Error not_text(Block fault) const;
  void mend_line_ends(std::string& text, std::size_t from);

  InputFile file_;
  std::int64_t offset_ = 0;
  std::string raw_;
  std::string encoding_;
  bool marked_ = false;
  class Converter;
  std::unique_ptr<Converter> converter_;
  bool after_cr_ = false;
};

// The whole of a file as UTF-8.
std::string read_text(const InputFile& file, std::size_t max_bytes);
// The same, for a file of settings.
std::string read_text_file(const std::string& path, std::size_t max_bytes);

}  // namespace tokenpace::inline base
