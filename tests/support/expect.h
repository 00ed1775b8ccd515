#pragma once
// General test helpers: expected errors, scratch folders and test data.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "base/error.h"
#include "base/random.h"
#include "base/text.h"

namespace tokenpace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// The cause and fix of the Error that `action` throws; empty if it throws none.
std::string error_from(auto&& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what() + (" " + error.fix());
  }
  return {};
}

// A folder of one test's own, removed with it.
class Scratch {
 public:
  Scratch() { std::filesystem::create_directories(folder_); }
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  // Returns the file's path.
  [[nodiscard]] std::string file(const std::string& name, std::string_view bytes) const {
    std::filesystem::create_directories((folder_ / name).parent_path());
    std::ofstream(folder_ / name, std::ios::binary) << bytes;
    return folder_ / name;
  }

 private:
  std::filesystem::path folder_ =
      std::filesystem::temp_directory_path() / ("tokenpace-" + std::to_string(fresh_seed()));
};

// Public recordings and samples, which are not part of the project.
inline std::filesystem::path test_data(std::string_view name) {
  return std::filesystem::path(system_environment("TOKENPACE_TEST_DATA").value_or("")) / name;
}

}  // namespace tokenpace
