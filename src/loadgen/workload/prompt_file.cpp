#include "loadgen/workload/prompt_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/text.h"

namespace tokenpace::loadgen {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> files_in(const std::string& folder) {
  std::vector<std::string> files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = lower(entry->path().filename().string());
    if (name.starts_with('.') || name.ends_with('~') || name == "thumbs.db" ||
        name == "desktop.ini" || name == "__macosx") {
      entry.disable_recursion_pending();
    } else if (std::error_code ignored; entry->is_regular_file(ignored)) {
      files.push_back(entry->path().string());
    }
  }
  if (error) {
    throw Error(fmt::format("cannot read the folder {}: {}.", folder, errno_text(error.value())),
                "Name a folder that you may read.");
  }
  std::ranges::sort(files);
  return files;
}

// Some tools give each prompt as a bare list of messages, and some keep all their rows in one
// object.
void find_json_rows(PromptFile& prompts, const InputFile& file) {
  RowReader rows(file);
  const bool in_array = trim(rows.peek()).starts_with('[');
  const Json first = rows.next_json().value_or(Json{});
  const auto has = [&](std::string_view name) { return static_cast<bool>(member(first, name)); };
  if (in_array) {
    prompts.layout.rows_are_arrays = !prompts.column && has("role") && has("content");
    return;
  }
  std::optional<std::string> list;
  bool is_a_row = false;
  const std::vector<std::string_view> own = header_names(prompts.column);
  first.for_each_member([&](std::string_view name, Json value) {
    const auto named = [&](std::string_view other) { return same_name(name, other); };
    constexpr std::array lists{"examples", "data", "rows", "samples", "prompts", "questions"};
    if (value.is_array() && !member(value.first(), "role") && std::ranges::any_of(lists, named)) {
      list = name;
    } else {
      is_a_row = is_a_row || std::ranges::any_of(own, named);
    }
  });
  if (list && !is_a_row && !rows.next_json()) prompts.layout.rows_member = list;
}

void open_file(PromptFile& prompts) {
  const InputFile& file = prompts.file.emplace(prompts.path);
  const Layout& layout = prompts.layout = detect_layout(file, header_names(prompts.column), 1);
  if (layout.kind == Layout::Kind::json) find_json_rows(prompts, file);
  if (layout.kind != Layout::Kind::lines || (layout.header.empty() && !prompts.column)) return;
  throw file.error(
      std::max<std::int64_t>(layout.header_line, 1),
      fmt::format(
          "no column is named {}{}.",
          prompts.column ? "\"" + *prompts.column + "\"" : "prompt, text, question or input",
          layout.header.empty() ? ""
                                : "; this row has " + printable(join(layout.header, ", "), 200)),
      "Choose one with --prompt-column. For one prompt a line, put the word prompt above them. A "
      "file of times and lengths goes with --trace.");
}

void tally(PromptFile& prompts, const UserPrompt& prompt, const PromptReader& reader) {
  const Chat& chat = prompt.chat;
  const std::int64_t turns = 1 + std::ssize(prompt.later_turns);
  ++prompts.count;
  prompts.turns += turns;
  prompts.answers_dropped += prompt.answer_dropped ? 1 : 0;
  prompts.with_cap += prompt.output_cap ? 1 : 0;
  prompts.cap_sum += prompt.output_cap.value_or(0);
  prompts.conversations = prompts.conversations || prompt.conversation;
  prompts.earlier_replies += static_cast<double>(turns * (turns - 1)) / 2;
  prompts.input_bytes += static_cast<double>(text_bytes(chat) * turns);
  for (std::int64_t left = turns - 1; const std::string& turn : prompt.later_turns) {
    prompts.input_bytes += static_cast<double>(std::ssize(turn) * left--);
  }
  const bool tools =
      !chat.tools.empty() || std::ranges::count(chat.messages, Role::tool, &Message::role) > 0;
  if (chat.has_media && !prompts.first_media) prompts.first_media = reader.place();
  if (tools && !prompts.first_tool) prompts.first_tool = reader.place();
  for (const std::string_view name : prompt.unused) prompts.unused.emplace(name);
  constexpr std::size_t most_names = 100;
  for (const BodyField& field : chat.settings) {
    if (prompts.settings.size() < most_names) prompts.settings.insert(field.name);
  }
}

}  // namespace

std::int64_t text_bytes(const Chat& chat) {
  std::size_t bytes = 0;
  for (const Message& message : chat.messages) {
    bytes += chat.has_media ? message.text.size()
                            : std::max(message.text.size(), message.original.size());
  }
  for (const BodyField& field : chat.settings) bytes += field.json.size();
  return static_cast<std::int64_t>(bytes);
}

PromptFile survey_prompts(const std::string& path, const std::optional<std::string>& column) {
  PromptFile prompts{.path = path, .column = column};
  if (std::error_code error; fs::is_directory(path, error)) {
    prompts.folder_files = files_in(path);
  } else {
    open_file(prompts);
  }
  PromptReader reader(prompts);
  while (const auto prompt = reader.next()) {
    tally(prompts, *prompt, reader);
  }
  prompts.skipped = reader.skipped();
  if (prompts.count > 0) return prompts;
  throw Error(fmt::format("{} holds no prompt.", path),
              "Give one prompt a line, a prompt column, JSON, or a folder with one prompt a file.");
}

void refuse_unsent_content(const PromptFile& prompts) {
  for (const std::string& name : prompts.unused) {
    if (!is_one_of(name, {"image", "images", "image_url", "audio", "video", "attachments",
                          "history", "chat_history", "contexts", "documents", "passage"}))
      continue;
    throw Error(
        fmt::format("the field {} of {} would not be sent, so its prompts would be too short.",
                    name, printable(prompts.path)),
        "Put it in the prompt or its messages. To send one field alone, name that with "
        "--prompt-column.");
  }
}

PromptReader::PromptReader(const PromptFile& prompts) : prompts_(prompts) {
  if (prompts.file) {
    table_ = std::make_unique<Table>(*prompts.file, prompts.layout, row_names(prompts.column));
  }
}

std::optional<UserPrompt> PromptReader::next() {
  while (table_ && table_->next()) {
    UserPrompt prompt = read_prompt_row(*table_, prompts_.column);
    if (!prompt.chat.messages.empty()) return prompt;
    ++skipped_;
  }
  while (files_read_ < prompts_.folder_files.size()) {
    const std::string text =
        read_text(InputFile(prompts_.folder_files[files_read_++]), RowRules{}.max_row_bytes);
    if (!trim(text).empty())
      return UserPrompt{.chat = {.messages = {{.text = std::string(trim(text))}}}};
    ++skipped_;
  }
  return std::nullopt;
}

std::string PromptReader::place() const {
  if (!table_) return prompts_.folder_files.at(files_read_ - 1);
  return fmt::format("{}:{}", prompts_.path, table_->rows().line());
}

}  // namespace tokenpace::loadgen
