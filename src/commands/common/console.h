#pragma once
// The process's own streams and signals.
#include <string_view>

#include "base/error.h"
#include "results/render/style.h"

namespace tokenpace::inline commands {

results::Style result_style();
results::Style note_style();

void print_result(std::string_view text);    // to standard output. Throws Error.
void print_note(std::string_view text);      // to standard error
void print_footnote(std::string_view text);  // dim, after a blank line
void print_error(const Error& error);

// Nothing where there is no terminal to ask on.
std::optional<bool> ask_yes_or_no(std::string_view question);

// Makes a closed pipe or a file size limit an error to report, not the end of the process.
void survive_failed_writes();

// From now on, Ctrl-C, SIGTERM or SIGHUP sets interrupted(). A second Ctrl-C ends the process.
void catch_interrupts();
bool interrupted();

// The same, but SIGHUP asks for a reload.
void catch_server_signals();
bool take_hang_up();
bool terminated();  // is interrupted() by SIGTERM alone?

}  // namespace tokenpace::inline commands
