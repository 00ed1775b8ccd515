#include "commands/tune/engine.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "commands/common/console.h"
#include "llm/client/probe.h"
#include "llm/dialect/dialect.h"
#include "net/acceptor.h"

namespace tokenpace::tune {
namespace {

namespace fs = std::filesystem;

int status_at(const std::string& path, const Target& target, const net::Route& route,
              Duration timeout, const std::function<bool()>& give_up) {
  const net::HttpRequest request{
      .method = "GET", .path = path, .headers = llm::request_headers(target)};
  return llm::Probe(route, give_up).get(request, timeout).status;
}

std::string ending_of(const std::optional<ChildProcess::Exit>& exit) {
  return exit ? exit->text() : "did not end in time";
}

}  // namespace

std::uint16_t free_port() {
  net::Loop loop;
  return net::Acceptor(loop, "127.0.0.1", 0, [](net::Socket /*socket*/) {}).port();
}

std::optional<std::string> await_ready(ChildProcess& engine, const config::Recipe& recipe,
                                       const Target& target, const net::Route& route) {
  const Instant start = now();
  const Instant deadline = start + recipe.start_timeout;
  const auto give_up = [&] { return interrupted() || engine.exit().has_value(); };
  std::string lack = "it was never asked";
  while (now() < deadline && !give_up()) {
    if (recipe.ready_log && !engine.output_contains(*recipe.ready_log)) {
      lack = fmt::format("it never wrote \"{}\"", *recipe.ready_log);
    } else {
      const int status = recipe.ready_path ? status_at(*recipe.ready_path, target, route,
                                                       deadline - now(), give_up)
                                           : 200;
      if (status / 100 == 2) return std::nullopt;
      if (status != 0) lack = fmt::format("{} answered {}", *recipe.ready_path, status);
      if (!contains(lack, " answered ")) lack = target.url.host_and_port() + " gave no reply";
    }
    // The wait between looks is part of the cold start, so it is kept to a hundredth of that.
    engine.exit(std::clamp<Duration>((now() - start) / 100, 5ms, 250ms));
  }
  return lack;
}

void record_failure(Launch& launch, const ChildProcess& child, LaunchFailure failure,
                    const std::string& cause) {
  launch.log = child.log_tail();
  const bool short_of_memory =
      contains_any(lower(*launch.log), {"out of memory", "outofmemory", "memoryerror", "bad_alloc",
                                        "failed to allocate", "cannot allocate memory",
                                        "no available memory", "not enough memory"});
  launch.failure = short_of_memory && failure != LaunchFailure::not_made
                       ? LaunchFailure::out_of_memory
                       : failure;
  launch.cause = printable(cause);
}

bool make(const BuildStep& build_step, Launch& launch) {
  constexpr Duration longest = 2h;
  std::error_code error;
  if (fs::exists(build_step.path, error)) return true;
  const fs::path folder = fs::path(build_step.path).parent_path();
  if (fs::create_directories(folder, error); error) {
    throw Error(fmt::format("cannot make the folder {}: {}.", folder.string(), error.message()),
                "Name another with --files.");
  }
  fs::remove_all(build_step.partial_path, error);
  ChildProcess maker(build_step.command);
  const std::optional<ChildProcess::Exit> exit = maker.wait(longest);
  const bool clean = exit && exit->clean();
  if (clean) fs::rename(build_step.partial_path, build_step.path, error);
  if (clean && !error) return true;
  fs::remove_all(build_step.partial_path, error);
  record_failure(launch, maker, LaunchFailure::not_made,
                 fmt::format("{} {}.", build_step.command.words.front(),
                             clean ? "wrote no file" : ending_of(exit)));
  return false;
}

std::optional<Warning> check_against_help(Variants& variants) {
  const std::optional<Invocation> command = variants.help();
  if (!command) return std::nullopt;
  ChildProcess helper(*command);
  const std::optional<ChildProcess::Exit> exit = helper.wait(variants.recipe().start_timeout);
  if (const std::string help = helper.output(); exit && exit->clean() && contains(help, "--")) {
    variants.keep_those_named_in(help);
    return std::nullopt;
  }
  const std::string tail = helper.log_tail();
  return Warning{
      "unchecked_flags",
      fmt::format("The flags are not checked, since {} {}. Its last output: {}",
                  command_line(*command), exit && exit->clean() ? "listed none" : ending_of(exit),
                  tail.empty() ? "none." : tail.substr(tail.rfind('\n') + 1))};
}

}  // namespace tokenpace::tune
