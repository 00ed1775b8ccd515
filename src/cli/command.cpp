#include "cli/command.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <span>

#include "base/text.h"
#include "base/url.h"
#include "base/version.h"
#include "commands/common/console.h"
#include "commands/common/typed_command.h"
#include "model/target.h"

namespace tokenpace::cli {
namespace {

void declare(CLI::App& app, const Flag& flag, const std::string& group) {
  if (flag.value.empty() && flag.name.starts_with('-')) {
    app.add_flag(flag.name)->description(flag.help)->group(group)->disable_flag_override();
    return;
  }
  CLI::Option* option = app.add_option(flag.name)->description(flag.help)->group(group);
  option->option_text(flag.value.empty() ? " " : flag.value);
  if (!flag.repeats) return;
  option->take_all();
  if (!flag.name.starts_with('-')) option->expected(0, -1)->allow_extra_args();
}

void declare(CLI::App& app, const Command& command) {
  app.footer(command.examples)->allow_extras()->require_subcommand(0, 1);
  for (const FlagGroup& group : command.groups) {
    for (const Flag& flag : group.flags) declare(app, flag, group.title);
  }
  for (const Command& inner : command.commands) {
    declare(*app.add_subcommand(inner.name, inner.summary)->group("Commands"), inner);
  }
}

[[noreturn]] void refuse_extra(const Command& command, const std::string& word,
                               const std::string& usage) {
  const bool is_flag = word.starts_with('-');
  const std::string name = word.substr(0, word.find('='));
  std::vector<std::string> known;
  for (const FlagGroup& group : command.groups) {
    for (const Flag& flag : group.flags) known.push_back(flag.name);
  }
  for (const Command& inner : command.commands) known.push_back(inner.name);
  const std::string cause =
      is_flag || !command.commands.empty()
          ? fmt::format("{} has no {} {}.", usage, is_flag ? "flag" : "command", name)
          : fmt::format("{} was given too many arguments.", usage);
  throw Error(cause, fmt::format("{}See {} --help.", suggest(name, known), usage));
}

// CLI11 takes whatever word follows a flag for its value, even the next flag.
void refuse_flags_as_values(const Command& program, std::span<const std::string> words) {
  const Command* command = &program;
  for (std::size_t i = 0; i + 1 < words.size() && words[i] != "--"; ++i) {
    const auto inner = std::ranges::find(command->commands, words[i], &Command::name);
    if (inner != command->commands.end()) command = &*inner;
    const auto takes_a_value = [&](const FlagGroup& group) {
      const auto flag = std::ranges::find(group.flags, words[i], &Flag::name);
      return flag != group.flags.end() && flag->name.starts_with('-') && !flag->value.empty();
    };
    if (!std::ranges::any_of(command->groups, takes_a_value)) continue;
    const std::string& flag = words[i];
    const std::string& next = words[++i];
    if (!next.starts_with("--") && next != "-h") continue;
    throw Error(
        fmt::format("{} needs a value, and is followed by {}.", flag,
                    next.substr(0, next.find('='))),
        fmt::format("Give it one. If a value does start with a dash, write {}=VALUE.", flag));
  }
}

ExitStatus run(CLI::App& app, const Command& command, const std::string& usage,
               const std::vector<std::string>& passed_on) {
  for (const std::string& word : app.remaining()) {
    if (word != "--") refuse_extra(command, word, usage);
  }
  std::vector<TypedWord> typed;
  for (const FlagGroup& group : command.groups) {
    for (const Flag& flag : group.flags) {
      const bool positional = !flag.name.starts_with('-');
      for (const std::string& text : app.get_option(flag.name)->results()) {
        flag.set(flag.name, text);
        typed.push_back({positional ? "" : flag.name,
                         positional || !flag.value.empty() ? std::optional(text) : std::nullopt});
      }
    }
  }
  for (const std::string& word : passed_on) typed.push_back({"--", word});
  if (command.pass_on) command.pass_on(passed_on);
  typed_command() = shareable(usage, typed);
  for (const Command& inner : command.commands) {
    CLI::App& inner_app = *app.get_subcommand(inner.name);
    if (inner_app.parsed()) return run(inner_app, inner, usage + " " + inner.name, passed_on);
  }
  if (command.run) return command.run();
  print_note(app.help());
  return ExitStatus::bad_input;
}

std::string checked_text(Text name, Text text) {
  if (!trim(text).empty()) return text;
  throw Error(name + " is empty.", "Give it a value, or leave it out.");
}

}  // namespace

ExitStatus parse_and_run(const Command& program, const std::vector<std::string>& words) {
  CLI::App app(program.summary, program.name);
  app.get_formatter()->column_width(27);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.set_help_flag("-h,--help", "Show this help");
  app.set_version_flag("--version", fmt::format("tokenpace {}", version()), "Show the version");
  declare(app, program);
  const bool passes_on = std::ranges::any_of(program.commands, [&](const Command& command) {
    return command.pass_on && !words.empty() && command.name == words.front();
  });
  const auto own_end = passes_on ? std::ranges::find(words, "--") : words.end();
  refuse_flags_as_values(program, words);
  try {
    app.parse(std::vector(std::make_reverse_iterator(own_end), words.rend()));
  } catch (const CLI::CallForVersion& shown) {
    print_result(std::string(shown.what()) + '\n');
    return ExitStatus::done;
  } catch (const CLI::CallForHelp&) {
    print_result(app.help());
    return ExitStatus::done;
  } catch (const CLI::ParseError& error) {
    const std::string message = error.what();
    const std::string flag = message.substr(0, message.find_first_of(": "));
    std::string cause = message;
    if (contains(message, "At Most") || contains(message, "at most")) {
      cause = flag + " was given more than once";
    } else if (contains(message, "missing")) {
      cause = flag + " needs a value";
    }
    throw Error(cause + ".", "See the command's --help.");
  }
  return run(app, program, program.name, {own_end + (own_end == words.end() ? 0 : 1), words.end()});
}

Flag::Setter switch_on(bool& setting) {
  return [&setting](Text /*name*/, Text /*text*/) { setting = true; };
}

Flag::Setter text_into(std::optional<std::string>& setting) {
  return parsed_into(setting, checked_text);
}

Flag::Setter label_into(std::optional<std::string>& setting) {
  return
      [&setting](Text name, Text text) { setting = checked_text(name, checked_label(name, text)); };
}

Flag::Setter texts_into(std::vector<std::string>& setting) {
  return [&setting](Text name, Text text) { setting.push_back(checked_text(name, text)); };
}

std::string checked_choice(const std::string& name, const std::string& text,
                           const std::vector<std::string>& choices) {
  if (std::ranges::count(choices, text) > 0) return text;
  throw Error(fmt::format("{} cannot be \"{}\".", name, text),
              fmt::format("{}It can be {}.", text.size() > 3 ? suggest(text, choices) : "",
                          join(choices, ", ")));
}

Flag::Setter usd_into(std::optional<double>& setting) {
  return [&setting](Text name, Text text) {
    setting = parse_number(name, std::string_view(text).substr(text.starts_with('$') ? 1 : 0), 1e6);
  };
}

Flag::Setter address_into(std::string& host, std::uint16_t& port) {
  return [&host, &port](Text name, Text text) {
    const auto url = parse_url(text.starts_with(':') ? host + text : text);
    if (!url || !url->port || !url->scheme.empty() || !url->path.empty()) {
      throw Error(fmt::format("{} \"{}\" is not HOST:PORT.", name, text),
                  fmt::format("Write it like 127.0.0.1:{}.", port));
    }
    host = url->host;
    port = *url->port;
  };
}

Flag::Setter time_into(Duration& setting) { return parsed_into(setting, parse_duration); }

Flag::Setter time_above_zero_into(Duration& setting) {
  return [&setting](Text name, Text text) {
    setting = parse_duration(name, text);
    if (setting < 1ms) throw Error(name + " must be at least 1ms.", "Give a time such as 30s.");
  };
}

Flag::Setter time_into(std::optional<Duration>& setting) {
  return [&setting](Text name, Text text) { time_above_zero_into(setting.emplace())(name, text); };
}

}  // namespace tokenpace::cli
