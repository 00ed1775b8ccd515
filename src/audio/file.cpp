#include "audio/file.h"

#include <fmt/format.h>
#include <samplerate.h>
#include <sndfile.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <numbers>
#include <span>
#include <utility>

#include "audio/format.h"
#include "audio/onset.h"
#include "base/error.h"
#include "base/shell.h"
#include "base/text.h"
#include "base/units.h"

namespace tokenpace::audio {
namespace {

constexpr std::size_t max_file_bytes = std::size_t{256} << 20U;
constexpr int lowest_file_rate = 4'000, highest_file_rate = 768'000;

// Bytes that libsndfile reads or writes as a file.
struct MemoryFile {
  std::string bytes;
  sf_count_t at = 0;

  static MemoryFile& of(void* self) { return *static_cast<MemoryFile*>(self); }

  auto open(int mode, SF_INFO& info) {
    SF_VIRTUAL_IO io{
        .get_filelen = [](void* self) -> sf_count_t { return std::ssize(of(self).bytes); },
        .seek = [](sf_count_t offset, int whence, void* self) -> sf_count_t {
          MemoryFile& file = of(self);
          const sf_count_t from = whence == SEEK_END ? std::ssize(file.bytes) : file.at;
          constexpr sf_count_t furthest = sf_count_t{1} << 40U;
          offset = std::clamp(offset, -furthest, furthest) + (whence == SEEK_SET ? 0 : from);
          return offset < 0 ? -1 : file.at = offset;
        },
        .read = [](void* into, sf_count_t count, void* self) -> sf_count_t {
          MemoryFile& file = of(self);
          if (file.at >= std::ssize(file.bytes)) return 0;
          count = static_cast<sf_count_t>(file.bytes.copy(static_cast<char*>(into),
                                                          static_cast<std::size_t>(count),
                                                          static_cast<std::size_t>(file.at)));
          file.at += count;
          return count;
        },
        .write = [](const void* from, sf_count_t count, void* self) -> sf_count_t {
          MemoryFile& file = of(self);
          const auto size = static_cast<std::size_t>(count);
          file.bytes.replace(static_cast<std::size_t>(file.at), size,
                             static_cast<const char*>(from), size);
          file.at += count;
          return count;
        },
        .tell = [](void* self) { return of(self).at; }};
    return std::unique_ptr<SNDFILE, int (*)(SNDFILE*)>(sf_open_virtual(&io, mode, &info, this),
                                                       sf_close);
  }
};

std::string conversion(const std::string& name, std::string_view options = {}) {
  return fmt::format("ffmpeg -i {} {}speech.wav", printable(shell_quoted(name)), options);
}

Error too_long(const std::string& name, const std::string& what) {
  return {fmt::format("{} is over the limit of {} for one recording.", printable(name), what),
          "Cut it to what one caller says in a turn, as in " + conversion(name, "-t 10 ")};
}

void refuse_compressed(std::string_view bytes, const std::string& name) {
  const std::string_view format = compressed_format(bytes);
  if (format.empty()) return;
  throw Error(fmt::format("{} is compressed audio ({}).", printable(name), format),
              "Convert it to WAV, as in " + conversion(name));
}

// A program that wrote to a pipe could not go back to fill in the length of its samples.
// libsndfile reads to the end where that length is too large, but not where it is zero.
void open_up_empty_length(std::string& bytes) {
  constexpr std::size_t longest_header = 4'096;
  const std::size_t at =
      std::string_view(bytes).substr(0, longest_header).find({"data\0\0\0\0", 8});
  if (bytes.starts_with("RIFF") && at != std::string::npos)
    bytes.replace(at + 4, 4, "\xFF\xFF\xFF\x7F");
}

std::vector<float> read_mono(SNDFILE* file, const SF_INFO& info) {
  constexpr sf_count_t block_frames = 1'024;
  const auto channels = static_cast<std::size_t>(info.channels);
  std::vector<float> block(block_frames * channels);
  std::vector<float> mono;
  for (sf_count_t frames = 0; (frames = sf_readf_float(file, block.data(), block_frames)) > 0;) {
    for (std::size_t frame = 0; std::cmp_less(frame, frames); ++frame) {
      float sum = 0;
      for (const float sample : std::span(block).subspan(frame * channels, channels))
        sum += std::isfinite(sample) ? std::clamp(sample, -1.0F, 1.0F) : 0;
      mono.push_back(sum / static_cast<float>(channels));
    }
  }
  return mono;
}

Clip clip_at(std::vector<float> samples, int from, int rate) {
  if (from != rate && !samples.empty()) {
    const double ratio = static_cast<double>(rate) / from;
    std::vector<float> out(static_cast<std::size_t>(static_cast<double>(samples.size()) * ratio) +
                           1);
    SRC_DATA data{.data_in = samples.data(),
                  .data_out = out.data(),
                  .input_frames = std::ssize(samples),
                  .output_frames = std::ssize(out),
                  .src_ratio = ratio};
    if (const int error = src_simple(&data, SRC_SINC_FASTEST, 1); error != 0)
      throw std::runtime_error(src_strerror(error));
    out.resize(static_cast<std::size_t>(data.output_frames_gen));
    samples = std::move(out);
  }
  Clip clip{.rate = rate, .samples = std::vector<std::int16_t>(samples.size())};
  src_float_to_short_array(samples.data(), clip.samples.data(), static_cast<int>(samples.size()));
  return clip;
}

bool names_audio(const std::filesystem::path& path) {
  return !path.filename().string().starts_with('.') &&
         is_one_of(lower(path.extension().string()),
                   {".wav", ".wave", ".aif", ".aiff", ".au", ".caf", ".w64", ".mp3", ".ogg",
                    ".opus", ".m4a", ".aac", ".flac", ".webm"});
}

}  // namespace

Clip decode_clip(std::string bytes, const std::string& name) {
  refuse_compressed(bytes, name);
  open_up_empty_length(bytes);
  MemoryFile memory{std::move(bytes)};
  SF_INFO info{};
  const auto file = memory.open(SFM_READ, info);
  if (!file || info.samplerate < lowest_file_rate || info.samplerate > highest_file_rate) {
    throw Error(fmt::format("{} is {}.", printable(name),
                            memory.bytes.empty() ? "empty" : "not a WAV file that can be read"),
                "Give a recording of speech. If it is one, convert it, as in " + conversion(name));
  }
  if (info.frames / info.samplerate > longest_clip / 1s)
    throw too_long(name, format_duration(longest_clip));

  Clip clip = clip_at(read_mono(file.get(), info), info.samplerate, Clip().rate);
  clip.speech_end = end_of_speech(clip.samples, clip.rate).value_or(0);
  if (clip.speech_end > 0) return clip;
  throw Error(
      fmt::format("{} is silent: nothing in it stays above -40 dBFS for 50 ms.", printable(name)),
      "Give a recording of speech. If it is only quiet, make it louder, as in " +
          conversion(name, "-af loudnorm "));
}

Clip read_clip(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) {
    throw Error(fmt::format("cannot read {}: {}.", printable(path), errno_text(errno)),
                "Give a WAV file of speech, or a folder of them.");
  }
  std::error_code no_size;  // as for a pipe
  const bool huge = std::filesystem::file_size(path, no_size) > max_file_bytes && !no_size;
  std::string bytes;
  std::string block(std::size_t{1} << 16U, '\0');
  while (file.read(block.data(), std::ssize(block)).gcount() > 0) {
    bytes.append(block, 0, static_cast<std::size_t>(file.gcount()));
    refuse_compressed(bytes, path);
    if (huge || bytes.size() > max_file_bytes)
      throw too_long(path, fmt::format("{} MiB", max_file_bytes >> 20U));
  }
  return decode_clip(std::move(bytes), path);
}

std::vector<std::shared_ptr<const Clip>> read_clips(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_directory(path, error)) return {std::make_shared<Clip>(read_clip(path))};
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
    if (std::error_code unknown; names_audio(entry.path()) && !entry.is_directory(unknown))
      paths.push_back(entry.path().string());
  }
  if (paths.empty()) {
    throw Error(error ? fmt::format("cannot read {}: {}.", printable(path), error.message())
                      : fmt::format("the folder {} holds no WAV file.", printable(path)),
                "Give a WAV file of speech, or the folder that they are in.");
  }
  std::ranges::sort(paths);
  std::vector<std::shared_ptr<const Clip>> clips;
  Duration total{};
  for (const std::string& file : paths) {
    total += clips.emplace_back(std::make_shared<Clip>(read_clip(file)))->duration();
    if (total <= longest_folder) continue;
    throw Error(fmt::format("the folder {} holds over {} of audio.", printable(path),
                            format_duration(longest_folder)),
                "Give a folder with fewer recordings. They are used over and over.");
  }
  return clips;
}

Clip made_up_speech() {
  constexpr double pitch_hz = 140, syllables_a_second = 4, turn = 2 * std::numbers::pi;
  Clip clip;
  clip.samples.resize(static_cast<std::size_t>(clip.rate) * 3 / 2);
  for (std::size_t i = 0; i < clip.samples.size(); ++i) {
    const double seconds = static_cast<double>(i) / clip.rate;
    const double level = 4'000 - (2'000 * std::cos(turn * syllables_a_second * seconds));
    const double phase = turn * pitch_hz * seconds;
    clip.samples[i] =
        static_cast<std::int16_t>(level * (std::sin(phase) + (std::sin(3 * phase) / 2)));
  }
  clip.speech_end = clip.samples.size();
  return clip;
}

Clip resampled(const Clip& clip, int rate) {
  if (rate == clip.rate) return clip;
  std::vector<float> samples(clip.samples.size());
  src_short_to_float_array(clip.samples.data(), samples.data(), static_cast<int>(samples.size()));
  Clip out = clip_at(std::move(samples), clip.rate, rate);
  out.speech_end = std::min(out.samples.size(), clip.speech_end * static_cast<std::size_t>(rate) /
                                                    static_cast<std::size_t>(clip.rate));
  return out;
}

std::string wav_file(const Clip& clip) {
  MemoryFile memory;
  SF_INFO info{.samplerate = clip.rate, .channels = 1, .format = SF_FORMAT_WAV | SF_FORMAT_PCM_16};
  sf_write_short(memory.open(SFM_WRITE, info).get(), clip.samples.data(), std::ssize(clip.samples));
  return std::move(memory.bytes);
}

}  // namespace tokenpace::audio
