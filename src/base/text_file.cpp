#include "base/text_file.h"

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

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"

namespace tokenpace::inline base {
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

std::optional<std::string>& data_encoding() {
  static std::optional<std::string> name;
  return name;
}

// Files that are called Shift_JIS are in Microsoft's form of it. The strict one has a yen sign in
// place of the backslash, which would turn each escape in JSON into text.
std::string iconv_name(const std::string& name) {
  std::string plain = lower(name);
  std::erase_if(plain, [](char c) { return c == '-' || c == '_'; });
  if (plain == "shiftjis" || plain == "sjis") return "CP932";
  if (plain == "utf8" || plain == "utf8sig") return "UTF-8";
  return plain == "latin1" ? "ISO-8859-1" : name;
}

class ToUtf8 {
 public:
  explicit ToUtf8(const std::string& encoding)
      : handle_(::iconv_open("UTF-8", iconv_name(encoding).c_str())) {
    const bool opened = reinterpret_cast<std::intptr_t>(handle_) != -1;
    // A suffix after a slash would tell iconv to drop or replace what it cannot read.
    if (opened && !trim(encoding).empty() && !contains(encoding, "/")) return;
    if (opened) ::iconv_close(handle_);
    throw Error(fmt::format("this system has no encoding \"{}\".", printable(encoding, 40)),
                "Give --encoding a name that iconv -l lists, such as windows-1252 or shift_jis.");
  }
  ~ToUtf8() { ::iconv_close(handle_); }
  ToUtf8(const ToUtf8&) = delete;
  ToUtf8& operator=(const ToUtf8&) = delete;

  // Consumes input up to any character that is cut short. False at one that is invalid.
  bool convert(std::string_view& input, std::string& out, bool last) {
    char* from = const_cast<char*>(input.data());
    std::size_t left = input.size();
    std::size_t room = 4 * (left + 4);
    out.resize(out.size() + room);
    char* to = out.data() + out.size() - room;
    const bool invalid =
        ::iconv(handle_, &from, &left, &to, &room) == static_cast<std::size_t>(-1) &&
        errno == EILSEQ;
    // Some encodings hold a letter back, in case an accent follows.
    if (last) ::iconv(handle_, nullptr, nullptr, &to, &room);
    out.resize(out.size() - room);
    input.remove_prefix(input.size() - left);
    return !invalid;
  }

 private:
  iconv_t handle_;
};

// As ToUtf8::convert(), for UTF-8 itself, which simdjson checks many times as fast as iconv.
bool take_utf8(std::string_view& input, std::string& out, bool last) {
  std::size_t size = input.size();
  // The block may end inside its last character, which therefore waits for the next.
  for (int held = 0; !last && held < 4 && size > 0 && (input[size - 1] & 0x80) != 0; ++held) {
    if ((input[--size] & 0x40) != 0) break;
  }
  if (is_utf8(input.substr(0, size))) {
    out += input.substr(0, size);
    input.remove_prefix(size);
    return true;
  }
  for (std::size_t end = 0; (end = input.find_first_of("\r\n")) != std::string_view::npos &&
                            is_utf8(input.substr(0, end));) {
    out += input.substr(0, end + 1);
    input.remove_prefix(end + 1);
  }
  return false;
}

}  // namespace

void set_data_encoding(const std::optional<std::string>& name) {
  if (name) const ToUtf8 known(*name);
  data_encoding() = name;
}

InputFile::InputFile(std::string path, Holds holds) : path_(std::move(path)), holds_(holds) {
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

std::size_t InputFile::size() const {
  struct stat status{};
  if (::fstat(*descriptor_, &status) != 0) throw cannot_read(path_, errno);
  return static_cast<std::size_t>(status.st_size);
}

std::string InputFile::bytes(std::size_t offset, std::size_t count) const {
  std::string read(count, '\0');
  const ssize_t got = ::pread(*descriptor_, read.data(), count, static_cast<off_t>(offset));
  if (got < 0) throw cannot_read(path_, errno);
  read.resize(got);
  return read;
}

Error InputFile::error(std::int64_t line, std::string_view cause, std::string fix) const {
  return {fmt::format("{}:{}: {}", path_, line, cause), std::move(fix)};
}

class TextReader::Converter : public ToUtf8 {
  using ToUtf8::ToUtf8;
};

TextReader::TextReader(InputFile file) : file_(std::move(file)) {}
TextReader::~TextReader() = default;

void TextReader::choose_encoding() {
  constexpr std::array<std::pair<std::string_view, const char*>, 5> marks{{
      {"\xFF\xFE\0\0"sv, "UTF-32LE"},
      {"\0\0\xFE\xFF"sv, "UTF-32BE"},
      {"\xFF\xFE", "UTF-16LE"},
      {"\xFE\xFF", "UTF-16BE"},
      {"\xEF\xBB\xBF", "UTF-8"},
  }};
  refuse_other_formats(raw_, file_.path());
  const auto* mark =
      std::ranges::find_if(marks, [&](const auto& each) { return raw_.starts_with(each.first); });
  marked_ = mark != marks.end();
  if (marked_) {
    encoding_ = mark->second;
    raw_.erase(0, mark->first.size());
  } else {
    encoding_ =
        file_.holds_ == InputFile::Holds::data ? data_encoding().value_or("UTF-8") : "UTF-8";
  }
  if (iconv_name(encoding_) != "UTF-8") converter_ = std::make_unique<Converter>(encoding_);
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

// If the block is not valid text, the lines before the fault are still appended.
TextReader::Block TextReader::decode_block(std::string& text) {
  const std::size_t held = raw_.size();
  raw_.resize(held + block_bytes);
  const ssize_t got = ::pread(*file_.descriptor_, &raw_[held], block_bytes, offset_);
  if (got < 0) throw cannot_read(file_.path(), errno);
  raw_.resize(held + got);
  if (std::exchange(offset_, offset_ + got) == 0) choose_encoding();
  const bool last = got == 0;
  const std::size_t from = text.size();
  std::string_view left = raw_;
  const bool valid =
      converter_ ? converter_->convert(left, text, last) : take_utf8(left, text, last);
  // No text has a zero byte, and UTF-16 that is taken for something else has many.
  const std::size_t zero = text.find('\0', from);
  text.resize(std::min(zero, text.size()));
  raw_.erase(0, raw_.size() - left.size());
  mend_line_ends(text, from);
  if (zero != std::string::npos) return Block::zero_byte;
  if (!valid || (last && !raw_.empty())) return Block::invalid;
  return last ? Block::last : Block::more;
}

// Lines are counted on a second pass, so that a valid file does not pay for it.
Error TextReader::not_text(Block fault) const {
  TextReader again(file_);
  std::int64_t line = 1;
  std::string text;
  for (Block block = Block::more; block == Block::more; text.clear()) {
    block = again.decode_block(text);
    line += std::ranges::count(text, '\n');
  }
  if (fault == Block::zero_byte) {
    return file_.error(
        line, fmt::format("this line is not {} text: it has a zero byte.", encoding_),
        "Remove it. If the file is UTF-16, save it as UTF-8 or give --encoding utf-16le.");
  }
  std::string fix =
      "Name the file's encoding with --encoding, such as windows-1252, windows-1251, shift_jis or "
      "utf-16le, or save it as UTF-8.";
  if (marked_) {
    fix =
        "Its byte-order mark says that it is, and comes before --encoding. Save it again, as "
        "UTF-8.";
  } else if (file_.holds_ == InputFile::Holds::settings) {
    fix = "Save it as UTF-8, as its format requires: --encoding is for data files only.";
  }
  return file_.error(line, fmt::format("this line is not {} text.", encoding_), fix);
}

bool TextReader::read(std::string& text) {
  const Block block = decode_block(text);
  if (block == Block::invalid || block == Block::zero_byte) throw not_text(block);
  return block == Block::more;
}

std::string read_text_file(const std::string& path, std::size_t max_bytes) {
  return read_text(InputFile(path, InputFile::Holds::settings), max_bytes);
}

std::string read_text(const InputFile& file, std::size_t max_bytes) {
  TextReader reader{file};
  std::string text;
  while (reader.read(text)) {
    if (text.size() <= max_bytes) continue;
    throw Error(fmt::format("{} is over the limit of {} MiB.", file.path(), max_bytes >> 20U),
                "Check that this is the file you meant.");
  }
  return text;
}

}  // namespace tokenpace::inline base
