#include "commands/common/page_file.h"

#include "base/lists.h"
#include "base/text.h"
#include "commands/common/console.h"
#include "commands/common/stored_runs.h"
#include "commands/common/typed_command.h"

namespace tokenpace::inline commands {

PageFile::PageFile(const std::optional<std::string>& path, const std::vector<std::string>& inputs,
                   const std::optional<std::string>& database_flag) {
  if (!path) return;
  if (*path == "-")
    throw Error("--html cannot be standard output, where the result goes.", "Name a file.");
  check_output("--html", path, inputs, database_flag);
  file_.emplace(path_ = *path);
}

ExitStatus PageFile::write(const std::function<results::Page()>& page,
                           const results::RunSummary& summary, ExitStatus status) {
  if (!file_) return status;
  try {
    results::Page made = page();
    if (const auto& typed = typed_command()) add_once(made.commands, *typed);
    file_->write(results::render_page(made, summary));
    print_footnote("Wrote " + printable(path_) + ".");
    return status;
  } catch (const Error& error) {
    print_error(error);
    return ExitStatus::no_result;
  }
}

}  // namespace tokenpace::inline commands
