#pragma once
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "core/error.h"

// Users' text files, as editors and spreadsheets save them. Everything here throws Error.
namespace tokenpace {

// An open file that any number of readers can go through, each from the start. A pipe is first
// copied to a temporary file.
class InputFile {
 public:
  explicit InputFile(std::string path);

  [[nodiscard]] const std::string& path() const { return path_; }
  // "prompts.csv:12: cause"
  [[nodiscard]] Error error(std::int64_t line, std::string_view cause, std::string fix) const;

 private:
  friend class TextReader;
  std::string path_;
  std::shared_ptr<const int> descriptor_;
};

// Gives a file's text a block at a time, with no byte order mark, UTF-16 and UTF-32 turned into
// UTF-8, and every line ending in LF. What is left may still be Windows-1252: see to_utf8().
class TextReader {
 public:
  explicit TextReader(InputFile file);
  ~TextReader();
  TextReader(const TextReader&) = delete;
  TextReader& operator=(const TextReader&) = delete;

  // Appends the next block. False at the end.
  bool read(std::string& text);

 private:
  void detect_encoding();
  void decode_wide(std::string& text, bool last);
  void mend_line_ends(std::string& text, std::size_t from);

  InputFile file_;
  std::int64_t offset_ = 0;
  std::string raw_;
  class Converter;
  std::unique_ptr<Converter> wide_;
  bool after_cr_ = false;
};

// `text` where it is UTF-8, else its reading as Windows-1252, held by `spare`.
std::string_view to_utf8(std::string_view text, std::string& spare);

// The whole of a file as UTF-8.
std::string read_text(const InputFile& file, std::size_t max_bytes);
std::string read_text_file(const std::string& path, std::size_t max_bytes);

}  // namespace tokenpace
