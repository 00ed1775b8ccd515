#pragma once
// The user's own prompts: a file in any of the formats in docs/reference/traffic.md, or a folder of
// files. Everything here throws Error.

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "loadgen/workload/prompt_row.h"

namespace tokenpace::loadgen {

struct PromptFile {
  std::string path;
  std::optional<std::string> column;
  std::optional<InputFile> file;
  Layout layout;
  std::vector<std::string> folder_files;

  // From one pass over all of it, so that nothing is sent before a fault is found.
  std::int64_t count = 0;
  std::int64_t turns = 0;
  std::int64_t skipped = 0;  // empty files, and conversations in which the user never speaks
  std::int64_t answers_dropped = 0;
  std::int64_t with_cap = 0, cap_sum = 0;
  double input_bytes = 0;      // over every turn, with the user's earlier turns
  double earlier_replies = 0;  // how many replies those turns carry
  bool conversations = false;
  std::optional<std::string> first_media, first_tool;  // "file:line"
  std::set<std::string> settings;
  std::set<std::string> unused;  // fields that look like part of a request
};

PromptFile survey_prompts(const std::string& path, const std::optional<std::string>& column);
// Throws Error if its rows hold content, such as a history, that their prompts would go without.
void refuse_unsent_content(const PromptFile& prompts);

// Goes through the prompts once, in order.
class PromptReader {
 public:
  explicit PromptReader(const PromptFile& prompts);

  std::optional<UserPrompt> next();
  [[nodiscard]] std::string place() const;  // of the last: "file:line"
  [[nodiscard]] std::int64_t skipped() const { return skipped_; }

 private:
  const PromptFile& prompts_;
  std::unique_ptr<Table> table_;
  std::size_t files_read_ = 0;
  std::int64_t skipped_ = 0;
};

// The bytes of a chat that a model reads.
std::int64_t text_bytes(const Chat& chat);

}  // namespace tokenpace::loadgen
