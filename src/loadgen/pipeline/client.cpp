#include "loadgen/pipeline/client.h"

#include <utility>

#include "loadgen/pipeline/turn.h"

namespace tokenpace::pipeline {
namespace {

class PipelineClient : public llm::Client {
 public:
  PipelineClient(TurnPlan plan, net::Loop& loop, const net::PoolOptions& options)
      : plan_(std::move(plan)), loop_(loop) {
    for (const StagePlan& stage : plan_.stages)
      stages_.push_back(llm::make_client(stage.call, loop, stage.route, options));
  }

  void warm_up(std::function<void()> on_ready) override {
    warming_ = stages_.size();
    for (const auto& stage : stages_) {
      stage->warm_up([this, on_ready] {
        if (--warming_ == 0) on_ready();
      });
    }
  }

  std::unique_ptr<llm::Call> new_call(const llm::CallSettings& settings,
                                      llm::Call::Callback on_done) override {
    return std::make_unique<Turn>(loop_, plan_, stages_, settings, std::move(on_done));
  }

 private:
  TurnPlan plan_;
  net::Loop& loop_;
  std::vector<std::unique_ptr<llm::Client>> stages_;
  std::size_t warming_ = 0;
};

}  // namespace

std::unique_ptr<llm::Client> make_client(TurnPlan plan, net::Loop& loop,
                                         const net::PoolOptions& options) {
  return std::make_unique<PipelineClient>(std::move(plan), loop, options);
}

}  // namespace tokenpace::pipeline
