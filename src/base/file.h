#pragma once
#include <string>
#include <string_view>

namespace tokenpace::inline base {

// Writes all of `bytes` to a descriptor. Returns 0 or an errno value.
int write_all(int descriptor, std::string_view bytes);

// A file to be written. Opening it proves that it can be, and keeps what it holds until the first
// write: a command that stops before it has anything to say destroys nothing.
class OutputFile {
 public:
  explicit OutputFile(std::string path);  // "-" is standard output. Throws Error.
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void write(std::string_view bytes);  // Throws Error.

 private:
  std::string path_;
  int descriptor_ = -1;
  bool created_ = false;
  bool written_ = false;
};

}  // namespace tokenpace::inline base
