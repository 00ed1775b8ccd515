#pragma once
#include <string_view>

namespace tokenpace::translate {

// May a call's arguments, taken out of their string, stand in a body as an object? A model wrote
// them, so unlike the body round them their strings have been checked by nobody.
bool is_sound_object(std::string_view arguments);

}  // namespace tokenpace::translate
