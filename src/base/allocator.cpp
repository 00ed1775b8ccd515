#include "base/allocator.h"

#if __has_include(<malloc.h>)
#include <malloc.h>
#endif

namespace tokenpace::inline base {

void keep_freed_memory() {
#ifdef __GLIBC__
  ::mallopt(M_MMAP_THRESHOLD, 4 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 16 << 20);
#endif
}

}  // namespace tokenpace::inline base
