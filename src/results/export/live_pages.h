#pragma once
// Makes each viewer's live page on a thread of its own, and at most once a second.

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <thread>

#include "base/bounded_queue.h"
#include "results/render/page.h"

namespace tokenpace::results {

class LivePages {
 public:
  using Viewer = std::uint64_t;
  struct View {
    RunSummary summary;
    Page page;
  };

  // `refresh` is called on that thread, with the view as it last left it.
  explicit LivePages(std::function<void(View&, Viewer)> refresh);
  ~LivePages();

  // From any thread. `answer` is called on the pages' own.
  void ask(Viewer viewer, bool data_only, std::function<void(std::string)> answer);

 private:
  struct Question {
    Viewer viewer = 0;
    bool data_only = false;
    std::function<void(std::string)> answer;
  };
  struct Made {
    View view;
    std::string data, html;  // each made when it is first asked for
    Instant stale_at;
  };

  void run();
  const std::string& text_for(const Question& question);

  std::function<void(View&, Viewer)> refresh_;
  std::map<Viewer, Made> made_;  // for those who have asked lately
  BoundedQueue<Question> questions_{100'000};
  std::thread thread_;
};

}  // namespace tokenpace::results
