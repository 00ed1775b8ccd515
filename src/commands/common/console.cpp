#include "commands/common/console.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <ctime>

#include <poll.h>
#include <array>
#include "base/file.h"
#include "results/render/terminal.h"

namespace tokenpace::inline commands {
namespace {

std::atomic<std::time_t> interrupted_at = 0;

std::atomic<bool> hung_up = false, by_sigterm = false;

void on_interrupt(int signal) {
  timespec time{};
  ::clock_gettime(CLOCK_MONOTONIC, &time);
  const std::time_t ms = (time.tv_sec * 1000) + (time.tv_nsec / 1'000'000) + 1;
  std::time_t first = 0;
  by_sigterm = signal == SIGTERM && (interrupted_at == 0 || by_sigterm);
  if (interrupted_at.compare_exchange_strong(first, ms)) return;
  // timeout(1) and some shells deliver one interrupt twice.
  constexpr std::time_t echo_ms = 300;
  if (signal == SIGINT && ms - first > echo_ms) ::_exit(static_cast<int>(ExitStatus::interrupted));
}

void handle(int signal, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  ::sigaction(signal, &action, nullptr);
}

}  // namespace

results::Style result_style() { return results::Style::of(STDOUT_FILENO, system_environment); }
results::Style note_style() { return results::Style::of(STDERR_FILENO, system_environment); }

void print_result(std::string_view text) { OutputFile("-").write(text); }
void print_note(std::string_view text) { write_all(STDERR_FILENO, text); }
void print_footnote(std::string_view text) {
  print_note("\n" + note_style().paint(results::Color::dim, text) + "\n");
}
void print_error(const Error& error) { print_note(results::render_error(error, note_style())); }

std::optional<bool> ask_yes_or_no(std::string_view question) {
  if (::isatty(STDIN_FILENO) != 1) return std::nullopt;
  print_note(std::string(question) + " [y/N] ");
  // Unlike a read, a poll is not restarted after Ctrl-C.
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  std::array<char, 256> line{};
  const ssize_t size =
      ::poll(&input, 1, -1) == 1 ? ::read(STDIN_FILENO, line.data(), line.size()) : 0;
  const std::string answer =
      lower(trim({line.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))}));
  return answer == "y" || answer == "yes";
}

void survive_failed_writes() {
  handle(SIGPIPE, SIG_IGN);
  handle(SIGXFSZ, SIG_IGN);
}

void catch_interrupts() {
  handle(SIGINT, on_interrupt);
  handle(SIGTERM, on_interrupt);
  // nohup asks for hang-ups to stay ignored.
  struct sigaction hang_up{};
  ::sigaction(SIGHUP, nullptr, &hang_up);
  if (hang_up.sa_handler != SIG_IGN) handle(SIGHUP, on_interrupt);
}

bool interrupted() { return interrupted_at != 0; }

void catch_server_signals() {
  catch_interrupts();
  handle(SIGHUP, [](int /*signal*/) { hung_up = true; });
}

bool take_hang_up() { return hung_up.exchange(false); }

bool terminated() { return by_sigterm; }

}  // namespace tokenpace::inline commands
