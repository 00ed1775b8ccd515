#include "gateway/techniques/batch/provider_job.h"

#include <mutex>

#include "support/batches.h"

namespace tokenpace::gateway::batch {
namespace {

// A provider on loopback that gives set replies, and notes what it is asked.
class ScriptedProvider {
 public:
  ScriptedProvider() = default;
  ~ScriptedProvider() {
    loop_.post([this] { loop_.stop(); });
    thread_.join();
  }
  ScriptedProvider(const ScriptedProvider&) = delete;
  ScriptedProvider& operator=(const ScriptedProvider&) = delete;

  [[nodiscard]] std::string url() const {
    return fmt::format("http://127.0.0.1:{}/v1", server_.port());
  }

  void reply(const std::string& call, std::string body, int status = 200) {
    const std::scoped_lock lock(mutex_);
    replies_[call] = {.status = status, .body = std::move(body)};
  }
  std::vector<std::string> take_calls() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(calls_, {});
  }
  std::string body_sent_to(const std::string& call) {
    const std::scoped_lock lock(mutex_);
    return bodies_.at(call);
  }

 private:
  std::mutex mutex_;
  std::map<std::string, net::Response> replies_;
  std::map<std::string, std::string> bodies_;
  std::vector<std::string> calls_;
  net::Loop loop_;
  net::Server server_{loop_, "127.0.0.1", 0, nullptr,
                      [this](const net::ReceivedRequest& request, net::Responder& responder) {
                        const std::scoped_lock lock(mutex_);
                        const std::string call = request.head.method + " " + request.head.target;
                        calls_.push_back(call);
                        bodies_[call] = request.body;
                        responder.respond(replies_[call].status, {}, replies_[call].body);
                        return nullptr;
                      }};
  std::thread thread_{[this] { loop_.run(); }};
};

class ProviderJob : public WithBatchStore {
 protected:
  ProviderJob() {
    Target target = target_from_url(provider.url());
    target.name = "hosted";
    target.secrets = {"made-up-key"};
    gateway::Setup setup{.targets = {{.target = target, .route = {.origin = target.url}}},
                         .routes = {{"chat", {.targets = {"hosted"}}}}};
    snapshot = make_snapshot(std::move(setup), nullptr);
    provider.reply("POST /v1/files", R"({"id":"f"})");
    provider.reply("POST /v1/batches", R"({"id":"b"})");
    provider.reply("GET /v1/batches/b",
                   R"({"status":"in_progress","request_counts":{"completed":2}})");
  }

  // Takes one step. Returns its error, if it has one.
  std::string advance() {
    try {
      advance_at_provider(stored_job(), {*batches, shared_state, snapshot, progress, unpaid_tokens,
                                         [] { return false; }});
    } catch (const ProviderError& error) {
      return fmt::format("{}: {} ({})", error.final ? "final" : "retry", error.what(),
                         error.quoted);
    }
    return {};
  }

  void restart() {
    reopen();
    progress = {};
    provider.take_calls();
  }

  ScriptedProvider provider;
  telemetry::Log log{STDERR_FILENO, telemetry::Log::Detail::events};
  std::vector<Record> records;
  SharedState shared_state{
      .log = log,
      .record = [this](telemetry::RequestEvent&&,
                       Record&& record) { records.push_back(std::move(record)); },
      .memory = net::MemoryBudget(1U << 26U)};
  std::shared_ptr<const ConfigSnapshot> snapshot;
  ProviderProgress progress;
  double unpaid_tokens = 0;
};

TEST_F(ProviderJob, IsUploadedAndCreatedOnceAndThenOnlyPolled) {
  add_job();
  EXPECT_EQ(advance(), "");
  EXPECT_THAT(provider.take_calls(),
              ElementsAre("POST /v1/files", "POST /v1/batches", "GET /v1/batches/b"));
  EXPECT_THAT(provider.body_sent_to("POST /v1/files"),
              HasSubstr(request_line("1") + request_line("3") + request_line("4")));
  EXPECT_EQ(provider.body_sent_to("POST /v1/batches"),
            R"({"input_file_id":"f","endpoint":"/v1/chat/completions","completion_window":"24h"})");
  restart();
  EXPECT_EQ(advance(), "");
  EXPECT_THAT(provider.take_calls(), ElementsAre("GET /v1/batches/b"));
  EXPECT_EQ(stored_job().completed, 2);
}

TEST_F(ProviderJob, ResultsGetTheClientsIdsBackAndEachRequestHasExactlyOne) {
  add_job();
  provider.reply("GET /v1/batches/b", R"({"status":"completed","output_file_id":"out"})");
  provider.reply(
      "GET /v1/files/out/content",
      R"({"custom_id":"4","response":{"status_code":200,"body":{"usage":{"input_tokens":7}}}}
{"custom_id":"4","response":{"status_code":500,"body":{}}}
{"custom_id":"99","response":{"status_code":200,"body":{}}}
{"custom_id":"1","error":{"code":"too_long","message":"No."}})");
  EXPECT_EQ(advance(), "");
  const Job job = stored_job();
  EXPECT_EQ(job.stage, Stage::completed);
  EXPECT_THAT(outcomes_in(job.output_file), ElementsAre("c 200"));
  EXPECT_THAT(outcomes_in(job.error_file), ElementsAre("a too_long", "b no_result"));
  ASSERT_EQ(records.size(), 1);
  EXPECT_EQ(records[0].input_tokens, 7);
  EXPECT_THAT(provider.take_calls(),
              testing::IsSupersetOf({"DELETE /v1/files/out", "DELETE /v1/files/f"}));
}

TEST_F(ProviderJob, ACreationInDoubtIsLookedForAndNotRepeated) {
  add_job();
  provider.reply("POST /v1/batches", "", 502);
  EXPECT_EQ(advance(), "retry: hosted /batches: HTTP 502 ()");
  restart();
  provider.reply("GET /v1/batches?limit=100", R"({"data":[]})");
  EXPECT_EQ(advance(), "");
  provider.reply("GET /v1/batches?limit=100",
                 R"({"data":[{"id":"x","input_file_id":"g"},{"id":"b","input_file_id":"f"}]})");
  EXPECT_EQ(advance(), "");
  EXPECT_THAT(provider.take_calls(), ElementsAre("GET /v1/batches?limit=100",
                                                 "GET /v1/batches?limit=100", "GET /v1/batches/b"));
  EXPECT_EQ(stored_job().remote_job, "b");
}

TEST_F(ProviderJob, OnlyARefusalIsFinalAndItsMessageHidesTheKey) {
  add_job();
  provider.reply("POST /v1/files", "", 429);
  EXPECT_EQ(advance(), "retry: hosted /files: HTTP 429 ()");
  provider.reply("POST /v1/files", R"({"error":{"message":"Bad key made-up-key"}})", 401);
  EXPECT_EQ(advance(), "final: hosted /files: HTTP 401 (Bad key ***)");
}

TEST_F(ProviderJob, AJobThatIsPastItsWindowIsNeverSent) {
  add_job(seconds_now() - window_s);
  EXPECT_EQ(advance(), "");
  EXPECT_THAT(provider.take_calls(), IsEmpty());
  EXPECT_EQ(stored_job().stage, Stage::expired);
}

TEST_F(ProviderJob, ACancellationIsPassedOn) {
  add_job();
  EXPECT_EQ(advance(), "");
  batches->cancel("job", seconds_now());
  restart();
  EXPECT_EQ(advance(), "");
  EXPECT_THAT(provider.take_calls(), ElementsAre("GET /v1/batches/b", "POST /v1/batches/b/cancel"));
}

}  // namespace
}  // namespace tokenpace::gateway::batch
