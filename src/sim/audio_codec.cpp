#include "sim/audio_codec.h"

#include <sndfile.h>

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "sim/speech.h"

namespace tokenpace::sim {
namespace {

using SoundFile = std::unique_ptr<SNDFILE, decltype(&sf_close)>;

// A file in memory. What is written can only grow, since its start has already been sent.
struct MemoryFile {
  std::string_view input;
  std::string output;
  sf_count_t size = 0, place = 0;

  static MemoryFile& of(void* file) { return *static_cast<MemoryFile*>(file); }

  static sf_count_t seek(sf_count_t offset, int from, void* data) {
    MemoryFile& file = of(data);
    const sf_count_t origin = from == SEEK_END ? file.size : file.place;
    offset = std::clamp(offset, -file.size, file.size);
    return file.place =
               std::clamp<sf_count_t>(offset + (from == SEEK_SET ? 0 : origin), 0, file.size);
  }

  static sf_count_t read(void* to, sf_count_t count, void* data) {
    MemoryFile& file = of(data);
    if (file.place >= std::ssize(file.input)) return 0;
    count = static_cast<sf_count_t>(file.input.copy(static_cast<char*>(to), count, file.place));
    file.place += count;
    return count;
  }

  static sf_count_t write(const void* from, sf_count_t count, void* data) {
    MemoryFile& file = of(data);
    const std::string_view bytes(static_cast<const char*>(from), count);
    file.output += bytes.substr(std::min(file.size - file.place, count));
    file.place += count;
    file.size = std::max(file.size, file.place);
    return count;
  }

  SoundFile open(int mode, SF_INFO& info) {
    SF_VIRTUAL_IO calls{.get_filelen = [](void* file) { return of(file).size; },
                        .seek = seek,
                        .read = read,
                        .write = write,
                        .tell = [](void* file) { return of(file).place; }};
    return {sf_open_virtual(&calls, mode, &info, this), sf_close};
  }
};

int sndfile_format(std::string_view name) {
  if (name == "mp3") return SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III;
  if (name == "opus") return SF_FORMAT_OGG | SF_FORMAT_OPUS;
  return name == "flac" ? SF_FORMAT_FLAC | SF_FORMAT_PCM_16 : 0;
}

}  // namespace

std::optional<Duration> audio_length(std::string_view file) {
  MemoryFile memory{.input = file, .size = std::ssize(file)};
  SF_INFO info{};
  if (!memory.open(SFM_READ, info) || info.frames / info.samplerate > 24h / 1s) return std::nullopt;
  return scaled(1s, static_cast<double>(info.frames) / info.samplerate);
}

struct Compressor::State {
  MemoryFile memory;
  SoundFile file{nullptr, sf_close};
};

Compressor::Compressor(std::string_view format) : state_(std::make_unique<State>()) {
  SF_INFO info{.samplerate = speech_rate, .channels = 1, .format = sndfile_format(format)};
  state_->file = state_->memory.open(SFM_WRITE, info);
  // Without its length in a header, a player can tell an MP3's only from a constant bit rate.
  int constant = SF_BITRATE_MODE_CONSTANT;
  if (state_->file && format == "mp3")
    sf_command(state_->file.get(), SFC_SET_BITRATE_MODE, &constant, sizeof constant);
}

Compressor::~Compressor() = default;

bool Compressor::writes(std::string_view format) {
  return Compressor(format).state_->file != nullptr;
}

std::string Compressor::add(std::string_view pcm) {
  std::vector<std::int16_t> samples(pcm.size() / 2);
  std::memcpy(samples.data(), pcm.data(), pcm.size());
  sf_write_short(state_->file.get(), samples.data(), std::ssize(samples));
  return std::exchange(state_->memory.output, {});
}

std::string Compressor::finish() {
  state_->file.reset();
  return std::exchange(state_->memory.output, {});
}

}  // namespace tokenpace::sim
