#pragma once
#include <cstdint>
#include <string>

// Is a file on a disk that other machines may have open too?
namespace tokenpace::store {

bool is_on_network(const std::string& path);  // false where that cannot be told

// By the number that Linux gives each kind of file system.
bool is_network_file_system(std::uint32_t type);

}  // namespace tokenpace::store
