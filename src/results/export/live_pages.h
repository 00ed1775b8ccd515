#pragma once
// Answers requests for live pages on a thread of its own. Viewers take turns, and an answer is used
// again for a second or more.

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/bounded_queue.h"

namespace tokenpace::results {

class LivePages {
 public:
  struct Question {
    std::optional<std::string> key;  // the name of one that sees only its own traffic
    std::string path, query;
    bool keyless = false;  // the gateway has no keys, so anyone may have asked

    auto operator<=>(const Question&) const = default;
  };
  struct Reply {
    std::string text;
    int status = 200;
  };
  using Answer = std::function<void(const Reply&)>;

  explicit LivePages(std::function<Reply(const Question&)> make);
  ~LivePages();

  // From any thread. `answer` is called on the pages' own.
  void ask(Question question, Answer answer);

 private:
  struct Waiting {
    Question question;
    std::vector<Answer> answers;
  };
  struct Made {
    Reply reply;
    Instant stale_at;
  };

  void run();
  void line_up(Question question, Answer answer);
  const Reply& reply_to(const Question& question);

  std::function<Reply(const Question&)> make_;
  std::map<std::optional<std::string>, std::deque<Waiting>> waiting_;  // by viewer
  std::map<Question, Made> made_;
  BoundedQueue<std::pair<Question, Answer>> asked_{100'000};
  std::thread thread_;
};

}  // namespace tokenpace::results
