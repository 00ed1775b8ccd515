#pragma once

namespace tokenpace::inline base {

// For the gateway. Left alone, glibc gives a long prompt's memory back after each request and takes
// a page fault for every 4 KB of the next, which can nearly double its CPU. With this, each thread
// may keep 16 MB that it has freed. Call it before any thread starts.
void keep_freed_memory();

}  // namespace tokenpace::inline base
