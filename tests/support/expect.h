#pragma once
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "core/error.h"

namespace tokenpace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// The cause and fix of the Error that `action` throws; empty if it throws none.
std::string error_from(auto action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what() + (" " + error.fix());
  }
  return {};
}

}  // namespace tokenpace
