#pragma once
// A command line to run, with its environment and its secrets.
#include <string>

#include "config/recipe.h"

namespace tokenpace::tune {

// A program to run: each word is one argument, and no shell ever sees it.
struct Invocation {
  config::Words words;
  config::NamedTexts env;  // on top of ours
};

// The values of flags such as --api-key and variables such as HF_TOKEN, inherited ones too.
config::Words secrets_in(const Invocation& invocation);

// As a user would type it, with *** for each secret.
std::string command_line(const Invocation& invocation);

// Could it be run, by its path or from the PATH?
bool can_run(const Invocation& invocation);

// The flags among `words` that a program's help text does not name.
config::Words flags_missing_from(std::string_view help, const config::Words& words);

}  // namespace tokenpace::tune
