#pragma once
// The file that --html writes.
#include <functional>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/file.h"
#include "results/render/page.h"

namespace tokenpace::inline commands {

// Where --html goes, if anywhere. Making one proves that it can be written. Throws Error.
class PageFile {
 public:
  // `inputs` are the files and runs that the command reads.
  PageFile(const std::optional<std::string>& path, const std::vector<std::string>& inputs,
           const std::optional<std::string>& database_flag);

  // Gives `status`, unless it had to report that the page could not be written.
  ExitStatus write(const std::function<results::Page()>& page, const results::RunSummary& summary,
                   ExitStatus status);
  // The same for results with no findings of a command's own.
  ExitStatus write(const results::RunSummary& summary, ExitStatus status,
                   const char* kind = "bench") {
    return write([&] { return results::page_of(summary, kind); }, summary, status);
  }

 private:
  std::string path_;
  std::optional<OutputFile> file_;
};

}  // namespace tokenpace::inline commands
