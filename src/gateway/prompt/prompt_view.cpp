#include "gateway/prompt/prompt_view.h"

#include <algorithm>

namespace tokenpace::prompt {

std::string edited(std::string_view text, std::vector<Edit> edits) {
  std::ranges::sort(edits, {}, [](const Edit& edit) { return edit.at.raw().data(); });
  std::string out;
  std::size_t done = 0;
  for (const auto& [at, json] : edits) {
    const auto from = static_cast<std::size_t>(at.raw().data() - text.data());
    out.append(text.substr(done, from - done)).append(json);
    done = from + at.raw().size();
  }
  return out.append(text.substr(done));
}

}  // namespace tokenpace::prompt
