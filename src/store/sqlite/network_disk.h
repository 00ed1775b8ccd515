#pragma once
// Detects network file systems, where other machines may have a file open too.

#include <cstdint>
#include <string>

namespace tokenpace::sqlite {

bool is_on_network(const std::string& path);  // false where that cannot be told

// By the number that Linux gives each kind of file system.
bool is_network_file_system(std::uint32_t type);

}  // namespace tokenpace::sqlite
