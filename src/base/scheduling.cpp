#include "base/scheduling.h"

#ifdef __linux__
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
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
#else
void wake_promptly() {}
void give_way() {}
#endif

}  // namespace tokenpace::inline base
