#include "audio/format.h"

#include <string>

#include "base/text.h"

namespace tokenpace::audio {

std::string_view compressed_format(std::string_view first_bytes) {
  const auto starts = [&](std::string_view mark) { return first_bytes.starts_with(mark); };
  // A frame can begin in other ways too, but raw samples near zero begin in those as well.
  if (starts("ID3") || starts("\xFF\xFB") || starts("\xFF\xFA") || starts("\xFF\xF3") ||
      starts("\xFF\xF2") || starts("\xFF\xE3") || starts("\xFF\xE2"))
    return "mp3";
  if (starts("\xFF\xF1") || starts("\xFF\xF9")) return "aac";
  if (starts("OggS")) return "ogg";
  if (starts("fLaC")) return "flac";
  if (starts("#!AMR")) return "amr";
  if (starts("\x1A\x45\xDF\xA3")) return "webm";
  return first_bytes.size() >= 8 && first_bytes.substr(4, 4) == "ftyp" ? "m4a" : "";
}

std::string_view compressed_media_type(std::string_view content_type) {
  const std::string type = lower(content_type);
  if (contains(type, "mpeg")) return "mp3";
  if (contains(type, "mp4")) return "m4a";
  if (contains_any(type, {"audio/basic", "pcmu", "pcma", "ulaw", "alaw"})) return "G.711";
  for (const std::string_view name : {"mp3", "opus", "ogg", "aac", "flac", "webm", "m4a"}) {
    if (contains(type, name)) return name;
  }
  return {};
}

}  // namespace tokenpace::audio
