#include "base/version.h"

namespace tokenpace {

std::string_view version() { return TOKENPACE_VERSION; }

}  // namespace tokenpace
