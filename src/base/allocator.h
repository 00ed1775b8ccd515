#pragma once

// Tunes the memory allocator for the gateway.

namespace tokenpace::inline base {

// By default, glibc returns a long prompt's memory after each request and takes a page fault for
// every 4 KB of the next, which can nearly double the gateway's CPU. With this, each thread may
// keep 16 MB that it has freed. Call it before any thread starts.
void keep_freed_memory();

}  // namespace tokenpace::inline base
