#include "core/text_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "core/file.h"
#include "core/json.h"
#include "core/text.h"

namespace tokenpace {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t block_bytes = std::size_t{256} << 10U;
constexpr std::size_t max_piped_bytes = std::size_t{4} << 30U;

Error cannot_read(const std::string& path, int code) {
  return {fmt::format("cannot read {}: {}.", path, errno_text(code)),
          "Name a file that exists and that you may read."};
}

std::shared_ptr<const int> own(int descriptor) {
  return {new int(descriptor), [](const int* held) {
            ::close(*held);
            delete held;
          }};
}

std::shared_ptr<const int> copy_of_pipe(int pipe, const std::string& path) {
  const auto refuse = [&](const std::string& why) {
    return Error(fmt::format("cannot keep a copy of the pipe {}: {}.", path, why),
                 "Save it as a file first, or set TMPDIR to a folder with room.");
  };
  std::string name = system_environment("TMPDIR").value_or("/tmp") + "/tokenpace-XXXXXX";
  const int descriptor = ::mkstemp(name.data());
  if (descriptor < 0) throw refuse(errno_text(errno));
  ::unlink(name.c_str());
  auto copy = own(descriptor);
  std::string block(block_bytes, '\0');
  for (std::size_t total = 0; total <= max_piped_bytes;) {
    const ssize_t got = ::read(pipe, block.data(), block.size());
    if (got == 0) return copy;
    if (got < 0) throw cannot_read(path, errno);
    const int code = write_all(descriptor, std::string_view(block).substr(0, got));
    if (code != 0) throw refuse(errno_text(code));
    total += got;
  }
  throw refuse("it is over the limit of 4 GiB");
}

void refuse_other_formats(std::string_view start, const std::string& path) {
  struct Signature {
    std::string_view bytes, kind, fix;
  };
  constexpr std::array<Signature, 6> signatures{{
      {"\x1F\x8B", "compressed with gzip", "Unpack it, or give <(zcat FILE)."},
      {"\x28\xB5\x2F\xFD", "compressed with zstd", "Unpack it, or give <(zstdcat FILE)."},
      {"PK\x03\x04", "a zip archive or a workbook", "Unpack it, or save the sheet as CSV."},
      {"\xD0\xCF\x11\xE0", "an Office document", "Save it as CSV or plain text."},
      {"PAR1\x15", "a Parquet file", "Export it as CSV or JSON Lines."},
      {"%PDF-", "a PDF document", "Save its text as a plain file."},
  }};
  for (const auto& [bytes, kind, fix] : signatures) {
    if (start.starts_with(bytes)) {
      throw Error(fmt::format("{} is {}, not text.", path, kind), std::string(fix));
    }
  }
}

// Without a mark, UTF-16 shows by the zero half of its line ends and Latin letters.
const char* unmarked_utf16(std::string_view start) {
  std::array<std::size_t, 2> zeros{};
  for (std::size_t i = 0; i < start.size(); ++i) zeros.at(i % 2) += start[i] == '\0' ? 1 : 0;
  const auto leads = [&](std::size_t half) {
    return zeros.at(half) > start.size() / 8 && zeros.at(half) > 10 * zeros.at(1 - half);
  };
  if (leads(1)) return "UTF-16LE";
  return leads(0) ? "UTF-16BE" : nullptr;
}

class ToUtf8 {
 public:
  explicit ToUtf8(const char* encoding) : handle_(::iconv_open("UTF-8", encoding)) {
    if (reinterpret_cast<std::intptr_t>(handle_) != -1) return;
    throw Error(fmt::format("this system cannot read {}.", encoding), "Save the file as UTF-8.");
  }
  ~ToUtf8() { ::iconv_close(handle_); }
  ToUtf8(const ToUtf8&) = delete;
  ToUtf8& operator=(const ToUtf8&) = delete;

  // Consumes input up to any character that is invalid or cut short.
  void convert(std::string_view& input, std::string& out) {
    char* from = const_cast<char*>(input.data());
    std::size_t left = input.size();
    std::size_t room = 3 * left;
    out.resize(out.size() + room);
    char* to = out.data() + out.size() - room;
    ::iconv(handle_, &from, &left, &to, &room);
    out.resize(out.size() - room);
    input.remove_prefix(input.size() - left);
  }

 private:
  iconv_t handle_;
};

}  // namespace

InputFile::InputFile(std::string path) : path_(std::move(path)) {
  const int opened =
      path_ == "-" ? ::dup(STDIN_FILENO) : ::open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  if (opened < 0) throw cannot_read(path_, errno);
  descriptor_ = own(opened);
  struct stat status{};
  ::fstat(opened, &status);
  if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)) {
    descriptor_ = copy_of_pipe(opened, path_);
  } else if (!S_ISREG(status.st_mode)) {
    throw Error(fmt::format("{} is {}.", path_, S_ISDIR(status.st_mode) ? "a folder" : "a device"),
                "Name a file.");
  }
}

Error InputFile::error(std::int64_t line, std::string_view cause, std::string fix) const {
  return {fmt::format("{}:{}: {}", path_, line, cause), std::move(fix)};
}

class TextReader::Converter : public ToUtf8 {
  using ToUtf8::ToUtf8;
};

TextReader::TextReader(InputFile file) : file_(std::move(file)) {}
TextReader::~TextReader() = default;

void TextReader::detect_encoding() {
  constexpr std::array<std::pair<std::string_view, const char*>, 5> marks{{
      {"\xFF\xFE\0\0"sv, "UTF-32LE"},
      {"\0\0\xFE\xFF"sv, "UTF-32BE"},
      {"\xFF\xFE", "UTF-16LE"},
      {"\xFE\xFF", "UTF-16BE"},
      {"\xEF\xBB\xBF", nullptr},
  }};
  refuse_other_formats(raw_, file_.path());
  const std::string_view start = std::string_view(raw_).substr(0, 4096);
  const auto* mark =
      std::ranges::find_if(marks, [&](const auto& each) { return start.starts_with(each.first); });
  const char* encoding = mark != marks.end() ? mark->second : unmarked_utf16(start);
  if (encoding != nullptr) {
    wide_ = std::make_unique<Converter>(encoding);
  } else if (contains(start, "\0"sv)) {
    throw Error(fmt::format("{} is not a text file.", file_.path()), "Save it as UTF-8 text.");
  }
  if (mark != marks.end()) raw_.erase(0, mark->first.size());
}

void TextReader::decode_wide(std::string& text, bool last) {
  constexpr std::size_t longest_character = 4;
  std::string_view left = raw_;
  wide_->convert(left, text);
  if (left.size() >= (last ? 1 : longest_character)) {
    throw Error(fmt::format("{} is broken at byte {}: it is no longer UTF-16 or UTF-32 there.",
                            file_.path(), offset_ - std::ssize(left)),
                "Save it again, as UTF-8.");
  }
  raw_.erase(0, raw_.size() - left.size());
}

void TextReader::mend_line_ends(std::string& text, std::size_t from) {
  if (from == text.size()) return;
  std::size_t kept = from;
  if (std::exchange(after_cr_, text.back() == '\r') && text[from] == '\n') ++from;
  while (from < text.size()) {
    const std::size_t end = std::min(text.find('\r', from), text.size());
    if (kept != from) std::memmove(&text[kept], &text[from], end - from);
    kept += end - from;
    if (end == text.size()) break;
    from = end + (text[end + 1] == '\n' ? 2 : 1);
    text[kept++] = '\n';
  }
  text.resize(kept);
}

bool TextReader::read(std::string& text) {
  const std::size_t held = raw_.size();
  raw_.resize(held + block_bytes);
  const ssize_t got = ::pread(*file_.descriptor_, &raw_[held], block_bytes, offset_);
  if (got < 0) throw cannot_read(file_.path(), errno);
  raw_.resize(held + got);
  if (std::exchange(offset_, offset_ + got) == 0) detect_encoding();
  const std::size_t from = text.size();
  if (wide_) {
    decode_wide(text, got == 0);
  } else {
    text += raw_;
    raw_.clear();
  }
  mend_line_ends(text, from);
  return got > 0;
}

std::string_view to_utf8(std::string_view text, std::string& spare) {
  if (is_utf8(text)) return text;
  thread_local ToUtf8 converter("CP1252");
  spare.clear();
  for (converter.convert(text, spare); !text.empty(); converter.convert(text, spare)) {
    spare += "\uFFFD";  // for one of the five bytes that it leaves undefined
    text.remove_prefix(1);
  }
  return spare;
}

std::string read_text_file(const std::string& path, std::size_t max_bytes) {
  return read_text(InputFile(path), max_bytes);
}

std::string read_text(const InputFile& file, std::size_t max_bytes) {
  TextReader reader{file};
  std::string text;
  while (reader.read(text)) {
    if (text.size() <= max_bytes) continue;
    throw Error(fmt::format("{} is over the limit of {} MiB.", file.path(), max_bytes >> 20U),
                "Check that this is the file you meant.");
  }
  std::string spare;
  return std::string(to_utf8(text, spare));
}

}  // namespace tokenpace
