#include "results/export/live_pages.h"

#include <algorithm>

#include "base/scheduling.h"

namespace tokenpace::results {

LivePages::LivePages(std::function<void(View&, Viewer)> refresh)
    : refresh_(std::move(refresh)), thread_([this] { run(); }) {}

LivePages::~LivePages() {
  questions_.close();
  thread_.join();
}

void LivePages::ask(Viewer viewer, bool data_only, std::function<void(std::string)> answer) {
  questions_.put({viewer, data_only, std::move(answer)}, 1, viewer);
}

void LivePages::run() {
  give_way();
  for (std::vector<Question> questions; questions_.take(questions, {}, 1min);) {
    std::erase_if(made_,
                  [at = now()](const auto& each) { return at > each.second.stale_at + 1min; });
    for (const Question& question : questions) question.answer(text_for(question));
  }
}

const std::string& LivePages::text_for(const Question& question) {
  Made& made = made_[question.viewer];
  if (const Instant began = now(); began >= made.stale_at) {
    refresh_(made.view, question.viewer);
    made.data.clear();
    made.html.clear();
    // However many watch, this takes at most a tenth of one core. Any longer than half a second is
    // a wait for the store.
    const Duration work = std::min<Duration>(now() - began, 500ms);
    made.stale_at = began + std::max<Duration>(10 * std::ssize(made_) * work, 1s);
  }
  std::string& text = question.data_only ? made.data : made.html;
  if (text.empty())
    text = (question.data_only ? render_page_data : render_page)(made.view.page, made.view.summary);
  return text;
}

}  // namespace tokenpace::results
