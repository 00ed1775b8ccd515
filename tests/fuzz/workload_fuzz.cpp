// The user's own files: encodings, CSV, prompts, traces and evaluations, and the graders.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/cells.h"
#include "base/text.h"
#include "llm/dialect/dialect.h"
#include "loadgen/pipeline/sentences.h"
#include "loadgen/workload/eval_file.h"
#include "loadgen/workload/lengths.h"
#include "loadgen/workload/trace_file.h"
#include "loadgen/workload/unicode.h"
#include "support/fuzzing.h"

namespace tokenpace::fuzz {
namespace {

// The ending of a file's name is a hint to its readers, so the input's first line chooses one.
std::string take_file(std::string_view& input) {
  const std::string_view ending = take_line(input);
  return file_with(ending == "csv" || ending == "json" ? fmt::format("in.{}", ending) : "in",
                   input);
}

void check_text(std::string_view input) {
  const InputFile file(file_with("in", input));
  for (const char* encoding : {"windows-1252", "shift_jis", "utf-16le", "utf-8"}) {
    set_data_encoding(encoding);
    if (const auto text = unless_refused([&] { return read_text(file, 1U << 20U); }))
      require(is_utf8(*text) && !contains(*text, "\r"), "a file's text is UTF-8, with LF alone");
  }
}

void check_csv(std::string_view input) {
  loadgen::CsvRow row;
  if (row.split(input, ',', true) != loadgen::CsvRow::Outcome::row) return;
  loadgen::CsvRow early;
  if (early.split(input.substr(0, input.size() / 2), ',', false) == loadgen::CsvRow::Outcome::row)
    require(early.cells == row.cells && early.bytes == row.bytes, "more text changes no row");

  std::string written;
  for (const std::string_view cell : row.cells) append_cell(written, std::string(cell));
  written.back() = '\n';
  loadgen::CsvRow again;
  require(again.split(written, ',', true) == loadgen::CsvRow::Outcome::row &&
              std::ranges::equal(again.cells, row.cells, {}, without_formula_escape),
          "written cells read back", written);
}

std::optional<std::string> next_row(loadgen::RowReader& rows, bool json) {
  if (json) {
    const std::optional<Json> value = rows.next_json();
    return value ? std::optional(value->dump()) : std::nullopt;
  }
  const loadgen::CsvRow* row = rows.next_row(',');
  if (row == nullptr) return std::nullopt;
  return fmt::format("{}", fmt::join(row->cells, "\x1F"));
}

std::string rows_after(std::size_t first_line_bytes, std::string_view input, bool json) {
  const std::string text = std::string(first_line_bytes - 1, 'x').append("\n").append(input);
  loadgen::RowReader rows{InputFile(file_with("in", text))};
  rows.next_line();
  std::string log;
  const auto whole = unless_refused([&] {
    while (const auto row = next_row(rows, json)) log += fmt::format("{}: {}\n", rows.line(), *row);
    return true;
  });
  return whole ? log : log + "refused";
}

// A file is read in blocks, whose ends no short input would meet.
template <bool json>
void check_blocks(std::string_view input) {
  // What is not text is refused as its block is read, before the rows that it follows.
  if (!is_utf8(input) || input.find('\0') != std::string_view::npos) return;
  constexpr std::size_t block_bytes = std::size_t{256} << 10U, sniffed_bytes = 4'096;
  const std::size_t cut = std::hash<std::string_view>{}(input) % (input.size() + 1);
  require_same(rows_after(sniffed_bytes, input, json), rows_after(block_bytes - cut, input, json),
               "the rows are the same wherever a block ends");
}

void check_requests(const Chat& chat) {
  for (std::size_t api = 0; api < names_of(Api{}).size(); ++api) {
    const Target target{.api = static_cast<Api>(api), .model = "model"};
    if (operation_of(target.api) != Operation::generation) continue;
    const std::string body = llm::dialect_of(target.api).body(target, chat);
    require(is_json(body), "a prompt makes a request that is JSON", body);
  }
}

template <bool by_column>
void check_prompts(std::string_view input) {
  const std::string path = take_file(input);
  const auto column = by_column ? std::optional<std::string>("ask") : std::nullopt;
  const auto file = unless_refused([&] { return loadgen::survey_prompts(path, column); });
  if (!file) return;
  loadgen::PromptReader reader(*file);
  std::int64_t count = 0;
  while (const auto prompt = reader.next()) {
    if (++count <= 4) check_requests(prompt->chat);
    require(std::ranges::count(prompt->chat.messages, Role::user, &Message::role) > 0,
            "the user speaks in each prompt");
  }
  require(count == file->count, "the survey counts the prompts that are then read");
}

void check_trace(std::string_view input) {
  const std::string path = take_file(input);
  const auto file = unless_refused([&] { return loadgen::survey_trace(path, {}); });
  if (!file) return;
  loadgen::TraceReader reader(*file);
  std::int64_t count = 0;
  Duration last{};
  while (const auto row = reader.next()) {
    ++count;
    require(std::exchange(last, row->at) <= row->at, "a trace is replayed in order");
    require(row->input_tokens >= 0 && row->output_tokens > 0 &&
                std::max(row->input_tokens, row->output_tokens) <= loadgen::Lengths::most_tokens,
            "a row's lengths are in range");
  }
  require(count == file->count && last == file->last, "the survey sees the rows that are replayed");
}

void check_eval(std::string_view input) {
  const std::string path = take_file(input);
  const auto eval = unless_refused([&] { return loadgen::read_eval_file(path, {}, {}); });
  if (!eval) return;
  require(std::ssize(eval->cases) == eval->prompts->count, "each prompt has one case");
  for (const loadgen::EvalCase& each : eval->cases)
    require(is_utf8(each.expected) && !each.expected.empty(), "each case expects some text");
}

// The expected answer, and then a model's. Patterns are Boost's to read.
void check_grading(std::string_view input) {
  const std::string expected(trim(take_line(input)));
  if (!is_utf8(expected)) return;
  for (const loadgen::Grader grader :
       {loadgen::Grader::exact, loadgen::Grader::contains, loadgen::Grader::number,
        loadgen::Grader::choice, loadgen::Grader::label, loadgen::Grader::json}) {
    if (loadgen::fault_in(grader, expected)) continue;
    const loadgen::EvalCase asked{.grader = grader,
                                  .expected = expected,
                                  .labels = std::make_shared<std::vector<std::string>>(
                                      std::vector<std::string>{loadgen::bare(expected), "no"})};
    loadgen::grade(asked, {input});
    // Words may be a sentence that denies or concludes something else.
    if (grader == loadgen::Grader::label || loadgen::conclusion_of(expected)) continue;
    // The user's JSON may have typographic quotes, and a model's may not.
    if (grader == loadgen::Grader::json && !is_json(expected)) continue;
    require(loadgen::grade(asked, {expected}) != false, "the expected answer itself is right",
            name_of(grader));
  }
}

void check_sentences(std::string_view input) {
  const auto sentences_in = [&](std::size_t piece) {
    pipeline::SentenceSplitter splitter;
    for (std::size_t at = 0; at < input.size(); at += piece) splitter.add(input.substr(at, piece));
    splitter.finish();
    std::vector<std::string> all;
    while (!splitter.empty()) all.push_back(splitter.take());
    return all;
  };
  const std::vector<std::string> sentences = sentences_in(input.size());
  require(sentences == sentences_in(1), "the sentences do not depend on how the text was split");
  for (const std::string& sentence : sentences) {
    require(!sentence.empty() && sentence.size() <= pipeline::SentenceSplitter::longest_sentence,
            "a sentence is neither empty nor too long");
    require(is_utf8(sentence) || !is_utf8(input), "no character is cut in two");
  }
}

}  // namespace

std::vector<Check> checks() {
  return {{"text", check_text},
          {"csv", check_csv},
          {"csv_blocks", check_blocks<false>},
          {"json_blocks", check_blocks<true>},
          {"prompts", check_prompts<false>},
          {"prompt_column", check_prompts<true>},
          {"trace", check_trace},
          {"eval", check_eval},
          {"grading", check_grading},
          {"sentences", check_sentences}};
}

}  // namespace tokenpace::fuzz
