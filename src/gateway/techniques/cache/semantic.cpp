#include "gateway/techniques/cache/semantic.h"

#include <fmt/format.h>

#include "base/json_writer.h"
#include "gateway/proxy/answer_check.h"
#include "gateway/techniques/cascade/cascade.h"
#include "llm/client/reply_reader.h"

namespace tokenpace::gateway::cache {
namespace {

constexpr double answers_alike = 0.85;

// Empty unless all are valid.
std::vector<Vector> vectors_in(std::string_view reply) {
  std::vector<Vector> vectors;
  for (const JsonSpan item : scan_object(reply)["data"].items()) {
    std::vector<float> parts;
    for (const JsonSpan part : item["embedding"].items())
      parts.push_back(static_cast<float>(part.number().value_or(NAN)));
    auto vector = vector_of(parts);
    if (!vector) return {};
    vectors.push_back(std::move(*vector));
  }
  return vectors;
}

}  // namespace

PendingCacheEntry::PendingCacheEntry(Worker& worker, const RequestContext& context, std::string key)
    : worker_(worker),
      worker_config_(context.worker_config),
      route_(*context.route),
      embedder_(technique_of<Caching>(context.route)->embedder),
      cache_(*cache_of(*context.route)),
      client_key_(context.key),
      tenant_(context.tenant),
      api_(context.api),
      key_(std::move(key)) {}

void PendingCacheEntry::call_embedder(std::string input,
                                      std::function<void(std::vector<Vector>)> done) {
  const Route& side = *embedder_;
  const auto& model = side.upstreams.front()->target.model;
  std::string body = fmt::format(R"({{{}"input":{}}})",
                                 model ? "\"model\":" + json_string(*model) + "," : "", input);
  auto context = subrequest_for(
      worker_, worker_config_, side, SubrequestKind::embedding,
      {{.method = "POST", .target = "/v1/embeddings"}, std::move(body), now()}, client_key_);
  if (!context) return;
  context->tenant = tenant_;
  ++cache_.embedding;
  call_within(worker_, std::move(context),
              [self = shared_from_this(), done = std::move(done)](const SubrequestReply& reply) {
                --self->cache_.embedding;
                done(reply.ok() ? vectors_in(reply.body) : std::vector<Vector>());
              });
}

bool PendingCacheEntry::embed(const RequestContext& context, bool may_wait,
                              std::function<void()> then) {
  if (embedder_ == nullptr || permitted(*embedder_, client_key_) == 0 ||
      cache_.embedding >= most_embedding)
    return false;
  auto question = question_of(context);
  if (!question) return false;
  meaning_ = {.partition = std::move(question->partition), .question = std::move(question->text)};
  const bool waits = may_wait && cache_.late_in_a_row < late_before_skipping &&
                     cache_.answers.has_partition(meaning_->partition);
  if (waits) then_ = std::move(then);
  const Instant due = now() + cache_.settings.deadline;
  call_embedder(json_string(meaning_->question), [this, due](std::vector<Vector> vectors) {
    embedded_ = vectors.size() == 1;
    cache_.late_in_a_row =
        embedded_ && now() <= due ? 0 : std::min(cache_.late_in_a_row + 1, late_before_skipping);
    if (embedded_) meaning_->vector = std::move(vectors.front());
    describe();
    if (then_) std::exchange(then_, nullptr)();
  });
  return waits;
}

std::shared_ptr<const Answer> PendingCacheEntry::find_similar() {
  if (!embedded_) return nullptr;
  similar_ = cache_.answers.find_similar(*meaning_, now());
  // While the semantic cache is paused, each would-be hit is a free check, which lets it resume.
  return cache_.audit.summary().serving ? similar_.answer : nullptr;
}

void PendingCacheEntry::check_now_and_then(const RequestContext& context) {
  if (cache_.checking >= most_checking || !worker_.random().chance(cache_.settings.check)) return;
  auto again = cascade::asked_again(worker_, context, SubrequestKind::check);
  if (!again) return;
  run_request_hooks(worker_, *again);
  check_by(*again);
  ++cache_.checking;
  call_within(worker_, std::move(again), [self = shared_from_this()](SubrequestReply reply) {
    --self->cache_.checking;
    self->keep(std::move(reply));
  });
}

void PendingCacheEntry::check_by(RequestContext& context) {
  if (similar_.answer)
    context.check = check_ =
        std::make_shared<AnswerCheck>(worker_, route_, Technique::semantic_cache);
}

void PendingCacheEntry::keep(SubrequestReply reply) {
  if (!reply.ok() || !reply.may_be_kept) return;
  keep(Answer{.body = std::move(reply.body),
              .target = reply.label,
              .made_at = now(),
              .took_ms = reply.record.total_ms.value_or(0),
              .cost_usd = reply.record.cost_usd});
}

void PendingCacheEntry::keep(Answer answer) {
  const std::string text = meaning_ ? llm::text_of(api_, answer.body, answer.stream) : "";
  answer.body.shrink_to_fit();
  const auto kept = std::make_shared<const Answer>(std::move(answer));
  cache_.answers.put(key_, kept);
  if (Peers* peers = cache_.peers) peers->store(cache_, key_, kept);
  if (similar_.answer) judge(text);
  if (text.empty()) return;
  answered_ = true;
  meaning_->fingerprint = prompt::fingerprint_of(text);
  describe();
}

void PendingCacheEntry::describe() {
  if (!embedded_ || !answered_) return;
  cache_.answers.describe(key_, *meaning_);
  if (Peers* peers = cache_.peers) peers->tell({cache_.identity, key_, meaning_});
}

// Two answers to one question are seldom worded alike, so their embeddings decide.
void PendingCacheEntry::judge(const std::string& text) {
  const std::string served = llm::text_of(api_, similar_.answer->body, similar_.answer->stream);
  const prompt::AnswerFingerprint one = prompt::fingerprint_of(served);
  const prompt::AnswerFingerprint other = prompt::fingerprint_of(text);
  if (text.empty() || prompt::agree(one, other) || one.facts != other.facts || one.is_short ||
      other.is_short) {
    conclude(text.empty() || !prompt::agree(one, other));
    return;
  }
  const auto start_of = [](const std::string& whole) {
    return json_string(printable(whole, Question::most_bytes));
  };
  call_embedder(fmt::format("[{},{}]", start_of(served), start_of(text)),
                [this](const std::vector<Vector>& both) {
                  if (both.size() == 2) conclude(similarity(both[0], both[1]) < answers_alike);
                });
}

void PendingCacheEntry::conclude(bool wrong) {
  const bool was_serving = cache_.audit.summary().serving;
  cache_.audit.add(wrong);
  if (check_) check_->conclude(!wrong);
  if (wrong) cache_.answers.forget_meaning(similar_.key);
  if (Peers* peers = cache_.peers; peers != nullptr && wrong)
    peers->tell({.cache = cache_.identity, .key = similar_.key, .retracts_meaning = true});
  const Audit::Summary summary = cache_.audit.summary();
  if (summary.serving == was_serving) return;
  using Level = telemetry::Log::Level;
  worker_.shared_state().log.event(
      was_serving ? Level::warning : Level::info,
      was_serving ? "semantic_cache_paused" : "semantic_cache_resumed",
      was_serving ? "Its checks no longer show fewer wrong hits than max_error. Exact hits go on."
                  : "Its checks show fewer wrong hits than max_error.",
      {{"route", route_.name}, {"right", summary.right}, {"wrong", summary.wrong}});
}

}  // namespace tokenpace::gateway::cache
