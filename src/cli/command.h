#pragma once
// Commands and their flags as plain data, so that only command.cpp has to include CLI11.
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"
#include "base/value.h"

namespace tokenpace::cli {

using Text = const std::string&;  // a flag's name or value, as its setter takes them

struct Flag {
  using Setter = std::function<void(const std::string& name, const std::string& text)>;

  std::string name;   // "--model", or "TARGET" for a positional one
  std::string value;  // "NAME"; empty for a switch
  std::string help;
  Setter set;  // Throws Error.
  bool repeats = false;
};

struct FlagGroup {
  std::string title;
  std::vector<Flag> flags;
};

struct Command {
  std::string name, summary, examples;
  std::vector<FlagGroup> groups;
  std::vector<Command> commands;
  std::function<ExitStatus()> run;                        // where absent, the help is shown
  std::function<void(std::vector<std::string>)> pass_on;  // takes the words after a --
};

// Throws Error, which never repeats the value of an unknown flag: that may be a key.
ExitStatus parse_and_run(const Command& program, const std::vector<std::string>& words);

// Throws Error.
std::string checked_choice(const std::string& name, const std::string& text,
                           const std::vector<std::string>& choices);

// Setters. What they refer to must outlive the parse.
Flag::Setter parsed_into(auto& setting, auto parse, auto... limits) {
  return [=, &setting](Text name, Text text) { setting = parse(name, text, limits...); };
}
Flag::Setter count_into(auto& setting, std::int64_t least, std::int64_t most) {
  return parsed_into(setting, parse_count, least, most);
}
Flag::Setter share_into(auto& setting) { return parsed_into(setting, parse_share); }
template <class E>
E parse_choice(Text name, Text text) {
  constexpr auto names = names_of(E{});
  return enum_named<E>(checked_choice(name, text, {names.begin(), names.end()})).value_or(E{});
}
template <class E>
Flag::Setter choice_into(std::optional<E>& setting) {
  return parsed_into(setting, parse_choice<E>);
}
Flag::Setter switch_on(bool& setting);
Flag::Setter text_into(std::optional<std::string>& setting);
Flag::Setter label_into(std::optional<std::string>& setting);
Flag::Setter texts_into(std::vector<std::string>& setting);
Flag::Setter usd_into(std::optional<double>& setting);
Flag::Setter address_into(std::string& host, std::uint16_t& port);
Flag::Setter time_into(Duration& setting);
Flag::Setter time_into(std::optional<Duration>& setting);  // above zero
Flag::Setter time_above_zero_into(Duration& setting);

}  // namespace tokenpace::cli
