#pragma once
// Exports records to a file.

#include <span>
#include <string>

#include "base/file.h"
#include "model/record.h"
#include "model/run.h"

namespace tokenpace::store {

// Records as JSON Lines, or as CSV where the name ends in .csv. Each line stands alone: it carries
// its run, source, conditions, tags and context. Everything here throws Error.
class RecordFile {
 public:
  enum class Written : std::uint8_t { live, afterwards };  // live, the ending is not yet known

  explicit RecordFile(const std::string& path, bool force_csv = false);

  // `empty_results` are those of the run that have no line of their own to carry them.
  void begin_result(const Run& run, const ResultInfo& result, Written written,
                    std::span<const ResultInfo> empty_results = {});
  void add(const Record& record);
  void flush();

 private:
  void frame(const std::optional<std::string>& request_tags);

  Run run_;
  std::string conditions_, context_;
  std::optional<std::string> request_tags_;
  OutputFile file_;
  bool csv_;
  std::string opening_, closing_;  // what the lines of one result share
  std::string pending_;
};

}  // namespace tokenpace::store
