#include "results/export/live_pages.h"

#include <algorithm>

#include "base/hash.h"
#include "base/scheduling.h"

namespace tokenpace::results {

LivePages::LivePages(std::function<Reply(const Question&)> make)
    : make_(std::move(make)), thread_([this] { run(); }) {}

LivePages::~LivePages() {
  asked_.close();
  thread_.join();
}

void LivePages::ask(Question question, Answer answer) {
  const std::uint64_t sender = hash_of(question.key.value_or(""));
  asked_.put({std::move(question), std::move(answer)}, 1, sender);
}

void LivePages::run() {
  give_way();
  std::vector<std::pair<Question, Answer>> asked;
  while (asked_.take(asked, {}, waiting_.empty() ? 10s : 0s) && !asked_.closed()) {
    std::erase_if(made_, [at = now()](const auto& each) { return at >= each.second.stale_at; });
    for (auto& [question, answer] : asked) line_up(std::move(question), std::move(answer));
    for (auto& [viewer, line] : waiting_) {
      const Reply& reply = reply_to(line.front().question);
      for (const Answer& answer : line.front().answers) answer(reply);
      line.pop_front();
    }
    std::erase_if(waiting_, [](const auto& each) { return each.second.empty(); });
  }
}

void LivePages::line_up(Question question, Answer answer) {
  constexpr std::size_t most_for_a_viewer = 16;
  std::deque<Waiting>& line = waiting_[question.key];
  if (const auto same = std::ranges::find(line, question, &Waiting::question); same != line.end()) {
    same->answers.push_back(std::move(answer));
  } else if (line.size() < most_for_a_viewer) {
    line.push_back({std::move(question), {std::move(answer)}});
  } else {
    answer({R"({"error":"Too many different pages are waiting. Try again."})", 429});
  }
}

const LivePages::Reply& LivePages::reply_to(const Question& question) {
  if (!made_.contains(question)) {
    const Instant began = now();
    Reply reply = make_(question);
    // However many watch, this should take about a tenth of one core, and yet show an outage soon.
    const Duration rest = 10 * (std::ssize(made_) + 1) * (now() - began);
    made_[question] = {std::move(reply), began + std::clamp<Duration>(rest, 1s, 3s)};
  }
  return made_[question].reply;
}

}  // namespace tokenpace::results
