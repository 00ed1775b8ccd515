#include "cli/program.h"

int main(int argc, char** argv) { return tokenpace::cli::run_program({argv + 1, argv + argc}); }
