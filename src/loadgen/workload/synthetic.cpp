#include "loadgen/workload/synthetic.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <string_view>
#include <vector>

#include "base/random.h"
#include "base/text.h"

namespace tokenpace::loadgen {
namespace {

const std::vector<std::string_view>& vocabulary() {
  static const auto words = split(
      "air answer area art bank bed bird black blue board boat body book box boy bridge bring "
      "build "
      "call car carry chair change child city class clear close cold color corner country cover "
      "cross dark day deep doctor dog door draw dream drive early earth east end evening eye face "
      "fall family farm fast father field find fire fish floor follow food foot forest friend "
      "game garden girl give glass gold grass green ground group grow hand happy head hear heart "
      "heavy help high hill hold home horse hour house ice idea island keep key king lake land "
      "large late learn leave letter life light line listen little long machine map market meet "
      "metal milk money moon morning mother mountain move music name near night north number ocean "
      "office old open paper park people picture place plan plant play point question quick quiet "
      "rain read red rest river road rock room round run salt sand school sea season ship short "
      "show side sign silver sky sleep slow small snow song sound south space spring stand star "
      "station stone storm street strong summer sun table talk teacher town train travel tree turn "
      "valley village voice wait walk wall warm watch water weather week west wheel white wind "
      "window winter wood word work world year yellow young",
      ' ');
  return words;
}

// A space and a word, in a size that one instruction copies.
struct Slot {
  std::array<char, 15> text{' '};
  std::uint8_t size = 1;
};

std::vector<Slot> slots_of(const std::vector<std::string_view>& words) {
  std::vector<Slot> slots(words.size());
  for (std::size_t i = 0; Slot & slot : slots)
    slot.size += static_cast<std::uint8_t>(words[i++].copy(&slot.text[1], slot.text.size() - 1));
  return slots;
}

}  // namespace

std::string salt_text(std::uint64_t salt) {
  constexpr std::uint64_t sixteen_digits = 10'000'000'000'000'000;
  return fmt::format("{:016}", Random(salt).next() % sixteen_digits);
}

void append_words(std::string& out, std::int64_t from, std::int64_t to, std::uint64_t seed) {
  constexpr std::int64_t group_words = 16;
  static const std::vector<Slot> words = slots_of(vocabulary());
  // A stride that shares no factor with the list's length spreads each group over the alphabet.
  const std::size_t stride = 1'009 % words.size();
  std::size_t next = from * stride % words.size();
  std::array<const Slot*, group_words> group{};
  std::array<char, group_words * sizeof(Slot)> text{};
  while (from < to) {
    const auto size =
        static_cast<std::size_t>(std::min(group_words - (from % group_words), to - from));
    Random random(Random(seed).next() + from);
    for (std::size_t i = 0; i < size; ++i, ++from) {
      group[i] = &words[next];
      std::swap(group[i], group[random.next() % (i + 1)]);
      next += next + stride < words.size() ? stride : stride - words.size();
    }
    std::size_t end = 0;
    for (const Slot* word : std::span(group).first(size)) {
      std::memcpy(&text[end], word, sizeof(Slot));
      end += word->size;
    }
    out.append(text.data(), end);
  }
}

std::string filler_text(std::int64_t words, std::span<const std::uint64_t> seeds,
                        double block_words, std::uint64_t rest, double lead_words) {
  // So many are left to the last seed, or two texts that differ only at the end would be one.
  constexpr std::int64_t last_words = 8;
  std::string text = salt_text(seeds.empty() ? rest : seeds.front());
  text.reserve((words * 6) + 128);
  std::int64_t done = 0;
  // Rounding each block's end, and not its size, keeps a long run of small blocks true to length.
  for (double blocks = 1; const std::uint64_t seed : seeds) {
    const std::int64_t end =
        std::max(std::min<std::int64_t>(std::llround((blocks++ * block_words) - lead_words),
                                        seed == seeds.back() ? words : words - last_words),
                 done);
    append_words(text, done, end, seed);
    done = end;
  }
  append_words(text, done, words, rest);
  return text;
}

std::string story_request(std::int64_t answer_words) {
  return fmt::format("\nWrite a story of {} words.", answer_words);
}

}  // namespace tokenpace::loadgen
