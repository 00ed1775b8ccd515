#pragma once

// Writes to file descriptors and output files.

#include <string>
#include <string_view>

namespace tokenpace::inline base {

// Writes all of `bytes` to a descriptor. Returns 0 or an errno value.
int write_all(int descriptor, std::string_view bytes);

// Opening it checks that it can be written, but keeps the old content until the first write, so a
// command that fails early destroys nothing.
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
