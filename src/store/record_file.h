#pragma once
#include <cstdint>
#include <string>

#include "core/file.h"
#include "core/record.h"
#include "core/run.h"

namespace tokenpace {

// Records as JSON Lines, or as CSV where the name ends in .csv. Each line stands alone: it carries
// its run, source, conditions and tags. Everything here throws Error.
class RecordFile {
 public:
  explicit RecordFile(const std::string& path, bool force_csv = false);

  void begin_result(const Run& run, const Conditions& conditions);
  void add(const Record& record);
  void flush();

 private:
  OutputFile file_;
  bool csv_;
  std::string opening_, closing_;  // what the lines of one result share
  std::string pending_;
};

}  // namespace tokenpace
