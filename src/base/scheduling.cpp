#include "base/scheduling.h"

#ifdef __linux__
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdint>

#include "base/text.h"
#include "base/units.h"
#endif

namespace tokenpace::inline base {

#ifdef __linux__
void wake_promptly() {
  ::prctl(PR_SET_TIMERSLACK, 1UL);
  // The kernel's sched_attr, whose header clashes with the C library's.
  struct {
    std::uint32_t size = 0, policy = 0;
    std::uint64_t flags = 0;
    std::int32_t nice = 0;
    std::uint32_t priority = 0;
    std::uint64_t slice_ns = 0, deadline_ns = 0, period_ns = 0;
  } own;
  if (::syscall(SYS_sched_getattr, 0, &own, sizeof own, 0) != 0 || own.policy != SCHED_OTHER)
    return;
  // From Linux 6.12, a shorter slice goes first, and gets no larger share of the CPU.
  own.slice_ns = 100'000;
  ::syscall(SYS_sched_setattr, 0, &own, 0);
}

// On a saturated core, the thread still gets a quarter of the time.
void give_way() { ::setpriority(PRIO_PROCESS, 0, ::getpriority(PRIO_PROCESS, 0) + 5); }
std::optional<Duration> run_delay() {
  thread_local const struct Statistics {
    int file = ::open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    Statistics() = default;
    Statistics(const Statistics&) = delete;
    Statistics& operator=(const Statistics&) = delete;
    ~Statistics() { ::close(file); }
  } own;
  std::array<char, 96> text{};
  if (::pread(own.file, text.data(), text.size() - 1, 0) <= 0) return std::nullopt;
  // Its time on a core, its time waiting for one, and how often it got one.
  const std::vector<std::string_view> fields = split(trim(text.data()), ' ');
  if (fields.size() < 3 || fields[2] == "0") return std::nullopt;
  const auto nanoseconds = parse_as<std::int64_t>(fields[1]);
  return nanoseconds ? std::optional<Duration>(1ns * *nanoseconds) : std::nullopt;
}

#else
void wake_promptly() {}
void give_way() {}
std::optional<Duration> run_delay() { return std::nullopt; }
#endif

}  // namespace tokenpace::inline base
