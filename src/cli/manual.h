#pragma once
// The man page.
#include <string>

#include "cli/command.h"

namespace tokenpace::cli {

// The program and every command under it, as a page for man(1).
std::string manual_page(const Command& program);

}  // namespace tokenpace::cli
