#pragma once
// Tells compressed audio by its first bytes or its media type.

#include <cstddef>
#include <string_view>

namespace tokenpace::audio {

constexpr std::size_t signature_bytes = 12;

// These give a name such as "mp3", which is empty where the audio is not known to be compressed.
std::string_view compressed_format(std::string_view first_bytes);
std::string_view compressed_media_type(std::string_view content_type);

}  // namespace tokenpace::audio
