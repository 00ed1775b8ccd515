// libFuzzer's entry point, and the helpers that support/fuzzing.h declares.
#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <random>

#include "base/file.h"
#include "base/json_writer.h"
#include "support/fuzzing.h"

namespace tokenpace::fuzz {
namespace {

struct ScratchFolder {
  std::string path = std::filesystem::temp_directory_path() / "tokenpace-fuzz-XXXXXX";

  ScratchFolder() { require(::mkdtemp(path.data()) != nullptr, "TMPDIR can be written to"); }
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
};

}  // namespace

void require(bool holds, std::string_view promise, std::string_view shown) {
  if (holds) return;
  fmt::print(stderr, "Broken promise: {}\n{}\n", promise, shown);
  std::abort();
}

void require_same(std::string_view one, std::string_view other, std::string_view promise) {
  if (one != other) require(false, promise, json_string(one) + "\n" + json_string(other));
}

std::string_view take_line(std::string_view& input) {
  const std::string_view line = input.substr(0, input.find('\n'));
  input.remove_prefix(std::min(line.size() + 1, input.size()));
  return line;
}

Pieces cut_up(std::string_view text) {
  std::minstd_rand random(std::hash<std::string_view>{}(text));
  const std::size_t longest = std::size_t{1} << (random() % 8);
  Pieces pieces;
  while (!text.empty()) {
    const std::string_view piece = text.substr(0, 1 + (random() % longest));
    pieces.emplace_back(piece.begin(), piece.end());
    text.remove_prefix(piece.size());
  }
  return pieces;
}

Pieces uncut(std::string_view text) {
  return text.empty() ? Pieces{} : Pieces{{text.begin(), text.end()}};
}

std::string padded(std::string_view text, std::string_view padding) {
  std::string out;
  for (int left = 3; const char c : text) {
    if (c == '~' && left-- > 0) {
      out += padding;
    } else {
      out += c;
    }
  }
  return out;
}

std::string file_with(std::string_view name, std::string_view bytes) {
  static const ScratchFolder folder;
  std::string path = fmt::format("{}/{}", folder.path, name);
  // Some file systems flush a file that is truncated and written again.
  std::filesystem::remove(path);
  OutputFile(path).write(bytes);
  return path;
}

}  // namespace tokenpace::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tokenpace::fuzz;
  constexpr int keep_out_of_corpus = -1;
  static const std::vector<Check> all = checks();
  std::string_view input(reinterpret_cast<const char*>(data), size);
  const auto check = std::ranges::find(all, take_line(input), &Check::name);
  if (check == all.end()) return keep_out_of_corpus;
  check->run(input);
  return 0;
}
