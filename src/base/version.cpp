#include "base/version.h"

namespace tokenpace::inline base {

std::string_view version() { return TOKENPACE_VERSION; }

}  // namespace tokenpace::inline base
