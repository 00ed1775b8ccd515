#pragma once
// Typed access to TOML settings, with errors that name the file and line.

#include <toml++/toml.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/error.h"

namespace tokenpace::config {

toml::table parse_toml(std::string_view text, const std::string& path);  // Throws Error.

// A setting, and its location. Values never appear in its messages: they may be API keys. Each
// accessor throws Error for a value of another type.
struct Setting {
  const std::string& path;
  std::string name;
  const toml::node& node;

  [[nodiscard]] std::string origin() const;
  [[nodiscard]] Error error(std::string_view cause, std::string fix) const;
  [[nodiscard]] Error mistyped(std::string_view wanted, std::string_view example) const;

  [[nodiscard]] std::string text(std::string_view example) const;
  [[nodiscard]] std::vector<std::string> texts(std::string_view example) const;  // one at least
  [[nodiscard]] std::vector<std::string> text_or_texts(std::string_view example) const;
  [[nodiscard]] std::string choice(const std::vector<std::string>& known) const;
  [[nodiscard]] std::int64_t count(std::int64_t least = 1) const;
  [[nodiscard]] std::int64_t count_between(std::int64_t least, std::int64_t most) const;
  [[nodiscard]] double amount() const;
  [[nodiscard]] double share(std::string_view example) const;  // from 0 to 1
  [[nodiscard]] Duration time() const;
  [[nodiscard]] bool flag() const;
  // With no `known` names, any name is accepted.
  [[nodiscard]] std::vector<Setting> members(const std::vector<std::string>& known = {}) const;

  // Of a table: a member that would be ignored is probably a mistake.
  void refuse_unless(bool heeded, std::initializer_list<std::string_view> names,
                     std::string_view needed) const;

  // Adds this setting's location to any error that `work` throws.
  void placed(const std::function<void()>& work) const;
};

}  // namespace tokenpace::config
