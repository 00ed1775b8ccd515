#include "workload/synthetic.h"

#include <fmt/format.h>

#include <string_view>
#include <vector>

#include "core/random.h"
#include "core/text.h"

namespace tokenpace {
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

}  // namespace

std::string synthetic_prompt(const PromptShape& shape, std::uint64_t salt) {
  constexpr std::uint64_t sixteen_digits = 10'000'000'000'000'000;
  Random random(salt);
  std::string prompt = fmt::format("{:016}", random.next() % sixteen_digits);
  prompt.reserve((shape.filler_words * 6) + 128);
  const auto& words = vocabulary();
  for (std::int64_t i = 0; i < shape.filler_words; ++i) {
    prompt += ' ';
    prompt += words[random.next() % words.size()];
  }
  if (shape.answer_words > 0) {
    prompt += fmt::format("\nWrite a story of {} words.", shape.answer_words);
  }
  return prompt;
}

}  // namespace tokenpace
