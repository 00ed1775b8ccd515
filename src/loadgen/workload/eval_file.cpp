#include "loadgen/workload/eval_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "loadgen/workload/choices.h"
#include "loadgen/workload/unicode.h"

namespace tokenpace::loadgen {
namespace {

// The first that a row has counts. The last two are the expected answer only where nothing else is.
constexpr std::array<std::string_view, 11> expected_names{
    "expected",        "answer",       "ideal",     "target", "answers", "expected_output",
    "expected_answer", "ground_truth", "reference", "label",  "response"};

// Indexes into eval_names().
enum EvalName : std::uint8_t {
  first_list_name = 2,  // from here on, a list holds alternatives
  grader_name = expected_names.size(),
  first_choice_name,
  first_assertion = first_choice_name + choice_names.size(),
};

// promptfoo numbers a row's further assertions: __expected1, __expected2.
std::vector<std::string_view> eval_names(const Layout& layout) {
  std::vector<std::string_view> names(expected_names.begin(), expected_names.end());
  names.emplace_back("grader");
  names.insert(names.end(), choice_names.begin(), choice_names.end());
  for (const std::string& column : layout.header) {
    if (column.starts_with("__expected") && !same_name(column, "expected"))
      names.emplace_back(column);
  }
  return names;
}

class CaseReader {
 public:
  CaseReader(const InputFile& file, const PromptFile& prompts, std::optional<Grader> grader)
      : file_(file),
        prompts_(prompts),
        grader_(grader),
        names_(eval_names(prompts.layout)),
        table_(file, prompts.layout, names_) {}

  std::vector<EvalCase> read() && {
    PromptReader questions(prompts_);
    while (table_.next()) {
      EvalCase& read = cases_.emplace_back();
      const std::optional<Grader> own = row_grader();
      if (!read_assertions(read, own)) read_expected(read, own ? own : grader_);
      const std::optional<UserPrompt> question = questions.next();
      if (question && read.grader == Grader::judge)
        read.question = question->chat.messages.back().text;
    }
    settle_numbers();
    settle_labels();
    return std::move(cases_);
  }

 private:
  [[nodiscard]] std::optional<Grader> row_grader() const {
    const std::string name = lower(trim(table_[grader_name].text));
    if (table_[grader_name].blank()) return std::nullopt;
    if (const auto grader = enum_named<Grader>(name)) return grader;
    constexpr auto all = names_of(Grader{});
    const std::vector<std::string> known(all.begin(), all.end());
    throw table_.error(fmt::format("there is no grader \"{}\".", printable(name, 40)),
                       fmt::format("{}They are {}.", suggest(name, known), join(known, ", ")));
  }

  [[nodiscard]] std::size_t expected_field() const {
    for (std::size_t name = 0; name < expected_names.size(); ++name) {
      if (table_[name].present) return name;
    }
    throw table_.error(
        fmt::format("there is no expected answer here; the fields are {}.", table_.field_names()),
        "Call it expected or answer.");
  }

  [[nodiscard]] Error empty_answer() const {
    return table_.error("the expected answer is empty.", "Fill it in, or remove the row.");
  }

  // False for a row that has none.
  bool read_assertions(EvalCase& read, std::optional<Grader> own) const {
    const std::optional<Grader> grader = own ? own : grader_;
    std::vector<std::string_view> cells;
    if (table_[0].present && table_.spelling(0).starts_with("__")) {
      cells.push_back(trim(table_[0].text));
    } else if (names_.size() == first_assertion) {
      const std::string_view cell = trim(table_[expected_field()].text);
      if (grader ? grader == Grader::promptfoo : is_plainly_an_assertion(cell))
        cells.push_back(cell);
    }
    for (std::size_t name = first_assertion; name < names_.size(); ++name)
      cells.push_back(trim(table_[name].text));
    if (cells.empty()) return false;
    std::erase(cells, "");
    if (cells.empty()) throw empty_answer();
    // A plain value is for any grader that the user names.
    if (grader && grader != Grader::promptfoo && cells.size() == 1 && !table_[0].blank() &&
        !names_an_assertion(cells[0]))
      return false;

    std::vector<std::string> rubrics;
    for (const std::string_view cell : cells) {
      try {
        Assertion assertion = parse_assertion(cell);
        if (assertion.test == Assertion::Test::rubric) {
          rubrics.push_back(assertion.values.at(0));
        } else {
          read.assertions.push_back(std::move(assertion));
        }
      } catch (const Error& error) {
        throw table_.error(error.what(), error.fix());
      }
    }
    read.grader = rubrics.empty() ? Grader::promptfoo : Grader::judge;
    read.expected = rubrics.empty() ? std::string(cells[0]) : join(rubrics, "\n");
    return true;
  }

  [[nodiscard]] std::vector<std::string> answers_in(std::size_t name) const {
    const Table::Field& field = table_[name];
    if (field.json.is_array() && name < first_list_name) {
      throw table_.error("the expected answer is a list.",
                         "If any one of them is right, call the field answers.");
    }
    std::vector<std::string> answers =
        field.json.is_array()
            ? list_in(field)
            : std::vector{field.json && !field.json.is_string() ? field.json.dump()
                                                                : std::string(field.text)};
    for (std::string& answer : answers) {
      // GSM8K and its like give the working, and then the answer after this mark.
      constexpr std::string_view mark = "\n#### ";
      const std::size_t at = answer.rfind(mark);
      answer = std::string(
          trim(std::string_view(answer).substr(at == std::string::npos ? 0 : at + mark.size())));
    }
    std::erase(answers, "");
    if (answers.empty()) throw empty_answer();
    return answers;
  }

  // The choices reach the model as lettered lines.
  [[nodiscard]] std::string letter_of(const std::string& answer,
                                      const std::vector<std::string>& listed,
                                      bool is_json_number) const {
    auto place = as_letter(answer);
    const auto named =
        static_cast<std::size_t>(std::ranges::find(listed, bare(answer)) - listed.begin());
    if (!place || *place >= listed.size()) place = is_json_number ? listed.size() : named;
    if (*place < listed.size()) return {static_cast<char>('A' + *place)};
    throw table_.error(
        fmt::format("the expected answer \"{}\" is neither a choice's letter nor its text.",
                    printable(answer, 40)),
        "Write its letter: a number could count from 0 or from 1.");
  }

  void read_expected(EvalCase& read, std::optional<Grader> chosen) {
    const std::size_t name = expected_field();
    const bool is_json_number = table_[name].json.amount().has_value();
    std::vector<std::string> answers = answers_in(name);
    std::vector<std::string> listed =
        prompts_.column ? std::vector<std::string>{} : choices_in(table_, first_choice_name);
    const Grader by_look = grader_for(answers[0]);
    const bool alike = std::ranges::all_of(
        answers, [&](const std::string& answer) { return grader_for(answer) == by_look; });
    const Grader usual = alike ? by_look : Grader::contains;
    read.grader = chosen.value_or(listed.empty() ? usual : Grader::choice);
    if (read.grader == Grader::choice && !listed.empty()) {
      if (answers.size() > 1)
        throw table_.error("several choices are expected, and tokenpace grades one.",
                           "Keep one, or remove the row.");
      for (std::string& choice : listed) choice = bare(choice);
      answers[0] = letter_of(answers[0], listed, is_json_number);
      read.labels = std::make_shared<std::vector<std::string>>(std::move(listed));
    }
    for (const std::string& answer : answers) {
      if (const auto fault = fault_in(read.grader, answer)) {
        throw table_.error(
            fmt::format("the expected answer \"{}\" {}.", printable(answer, 40), *fault),
            fmt::format("Correct it, or give this row another grader than {}.",
                        name_of(read.grader)));
      }
    }
    read.expected = answers[0];
    read.alternatives.assign(answers.begin() + 1, answers.end());
    const std::size_t place = cases_.size() - 1;
    if (read.grader == Grader::number && !is_json_number)
      number_lines_[place] = table_.rows().line();
    if (read.grader == Grader::label ||
        (!chosen && read.grader == Grader::contains && answers.size() == 1))
      maybe_labels_.push_back(place);
  }

  // 1,250 and 1.250 are read as the file's other numbers show, or as its format has them.
  void settle_numbers() {
    bool points = false;
    bool commas = false;
    const auto for_each_number = [&](const auto& visit) {
      for (const auto& [place, line] : number_lines_) {
        visit(cases_[place].expected, line);
        for (auto& answer : cases_[place].alternatives) visit(answer, line);
      }
    };
    for_each_number([&](const std::string& answer, std::int64_t /*line*/) {
      const WrittenNumber number = as_number(answer).value_or(WrittenNumber{});
      points = points || !number.with_comma;
      commas = commas || !number.with_point;
    });
    // JSON has this delimiter too, like a comma-separated file.
    const char delimiter = prompts_.layout.delimiter;
    const bool by_comma = commas && !points && delimiter != ',';
    for_each_number([&](std::string& answer, std::int64_t line) {
      const WrittenNumber number = as_number(answer).value_or(WrittenNumber{});
      const bool by_point =
          !commas && (points || delimiter == ',' || (delimiter != ';' && contains(answer, ".")));
      if (number.ambiguous() && !by_comma && !by_point) {
        const std::string as_point = number.with_point.value_or("");
        const std::string as_comma = number.with_comma.value_or("");
        const bool point_is_decimal = contains(as_point, ".");
        throw file_.error(line,
                          fmt::format("the expected answer \"{}\" could be {} or {}.",
                                      printable(answer, 40), as_point, as_comma),
                          fmt::format("Write {} for the whole number, or {}0 for the fraction.",
                                      point_is_decimal ? as_comma : as_point,
                                      point_is_decimal ? as_point : as_comma));
      }
      if (number.with_comma && (by_comma || !number.with_point)) answer = *number.with_comma;
    });
    for (const auto& [place, line] : number_lines_)
      cases_[place].decimal_comma = by_comma || (delimiter == ';' && !points);
  }

  // A model that weighs each of a few labels names the right one whatever it decides. Labels are
  // recognised by being short and repeated, or by being the usual ones.
  void settle_labels() {
    constexpr std::size_t most_labels = 200;
    constexpr std::ptrdiff_t most_words = 5;
    std::map<std::string, std::size_t> uses;
    for (const std::size_t place : maybe_labels_) ++uses[bare(cases_[place].expected)];
    const bool few =
        uses.size() > 1 && uses.size() <= most_labels &&
        2 * uses.size() <= maybe_labels_.size() + 1 &&
        std::ranges::all_of(uses, [](const auto& each) {
          return std::ranges::count(each.first, ' ') < most_words && !only_signs(each.first);
        });
    std::set<std::string> found;
    const auto labels = std::make_shared<std::vector<std::string>>();
    for (const std::size_t place : maybe_labels_) {
      EvalCase& each = cases_[place];
      const std::string label = bare(each.expected);
      const std::span<const std::string> usual = usual_labels_with(label);
      if (each.grader != Grader::label && !few && usual.empty()) continue;
      each.grader = Grader::label;
      each.labels = labels;
      found.insert(label);
      found.insert(usual.begin(), usual.end());
      for (const std::string& other : each.alternatives) found.insert(bare(other));
    }
    labels->assign(found.begin(), found.end());
  }

  const InputFile& file_;
  const PromptFile& prompts_;
  std::optional<Grader> grader_;
  std::vector<std::string_view> names_;
  Table table_;
  std::vector<EvalCase> cases_;
  // By their indexes in cases_.
  std::map<std::size_t, std::int64_t> number_lines_;
  std::vector<std::size_t> maybe_labels_;
};

}  // namespace

EvalFile read_eval_file(const std::string& path, const std::optional<std::string>& column,
                        std::optional<Grader> grader) {
  const auto prompts = std::make_shared<PromptFile>(survey_prompts(path, column));
  if (!prompts->file || prompts->layout.kind == Layout::Kind::lines || prompts->conversations) {
    throw Error(fmt::format("{}:1: these {}.", path,
                            prompts->conversations ? "are conversations, which cannot be graded"
                                                   : "prompts have no expected answers"),
                "Give CSV or JSON with a prompt and an expected answer in each row.");
  }
  return {.prompts = prompts, .cases = CaseReader(*prompts->file, *prompts, grader).read()};
}

}  // namespace tokenpace::loadgen
