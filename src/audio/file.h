#pragma once
// Reads the user's recordings of speech, resamples them, and writes them as WAV.

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "audio/clip.h"

namespace tokenpace::audio {

constexpr Duration longest_clip = 5min, longest_folder = 30min;

// Each gives 24 kHz on one channel, with `speech_end` set, however the file was saved. They throw
// Error where it is missing, silent, compressed or too long.
Clip read_clip(const std::string& path);
Clip decode_clip(std::string bytes, const std::string& name);
// A file, or a folder's recordings in the order of their names.
std::vector<std::shared_ptr<const Clip>> read_clips(const std::string& path);

// A second and a half of sound with the rhythm of speech, and no words, for a simulated target.
Clip made_up_speech();

Clip resampled(const Clip& clip, int rate);
std::string wav_file(const Clip& clip);

}  // namespace tokenpace::audio
