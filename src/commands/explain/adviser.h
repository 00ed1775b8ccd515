#pragma once
// Goes through the parts of one wait, and offers a remedy for each that is large.
#include <span>
#include <vector>

#include "commands/explain/advice.h"

namespace tokenpace::explain {

struct EngineSettings {
  std::string_view engine, caching, slots, prefill;
};

class Adviser {
 public:
  Adviser(const Explanation& found, std::span<const Wait> waits, const WaitModel& model)
      : found_(found),
        mean_(found.mean),
        conditions_(found.conditions),
        waits_(waits),
        model_(model) {}

  std::vector<Advice> all() &&;

 private:
  void offer(Advice advice);
  [[nodiscard]] Operation operation() const { return conditions_.operation(); }
  [[nodiscard]] bool generates() const { return conditions_.generates(); }
  // Were these the user's own prompts, with whatever they share left in place?
  [[nodiscard]] bool real_prompts() const;
  [[nodiscard]] double share(Part part) const { return mean_.ms(part) / mean_.wait_ms; }
  [[nodiscard]] std::string part_of_wait(Part part) const;
  [[nodiscard]] const EngineSettings* engine() const;
  // What the prefill would lose if the prompt were this share of its length. A server's own figure
  // may hold a fixed delay too, which the curve does not.
  [[nodiscard]] double saved_at_length(double kept) const;
  // And what it would lose if 90% of the prompt were cached.
  [[nodiscard]] double saved_by_a_cache() const;
  // Less work also shortens the queue: at a fixed concurrency, in proportion (Little's law).
  void offer_less_work(Advice advice);
  // For a reply that comes in one piece: from its first token, were that sent, to its end.
  [[nodiscard]] std::optional<double> held_back_ms() const;
  void on_network();
  void on_queue();
  // No cache can help until this is fixed, so it takes the place of the advice to use one.
  bool on_prefix_break();
  // Returns false where the records do not show what their prompts share.
  bool on_known_sharing(Advice advice);
  void on_caching();
  // Nothing in a run without hits shows how much its prompts share.
  void offer_caching_unmeasured(Advice advice);
  void on_prompt();
  void on_input();
  void on_silence();
  void on_cold_start();
  void on_model();
  // A copy is sent after the delay, and is taken to be as slow as any other request. The first to
  // answer wins.
  void on_stalls();
  // Reasoning and answer are taken to come at one rate.
  void on_whole_replies();
  void on_output();
  void on_engine();

  const Explanation& found_;
  const Split& mean_;
  const Conditions& conditions_;
  std::span<const Wait> waits_;
  const WaitModel& model_;
  std::vector<Advice> advice_;
};

}  // namespace tokenpace::explain
