#include "gateway/handover.h"

#include <fmt/format.h>

#include <bit>
#include <map>

#include "batch/input.h"
#include "call/probe.h"
#include "core/error.h"
#include "core/json_writer.h"
#include "gateway/batch_line.h"
#include "gateway/outbound.h"

namespace tokenpace::gateway {
namespace {

constexpr std::size_t most_reply_bytes = std::size_t{1} << 30U;
constexpr double batch_price_share = 0.5;

// A step that came to nothing. Only a refusal of the batch itself is final.
struct Setback : std::runtime_error {
  Setback(const std::string& message, bool is_final)
      : std::runtime_error(message), final(is_final) {}
  bool final;
};

// One job's dealings with its provider, as far as they can go for now.
class Dealings {
 public:
  Dealings(batch::Shelf& shelf, Commons& commons, std::shared_ptr<const Plan> plan, batch::Job job,
           std::function<bool()> stopping)
      : shelf_(shelf),
        commons_(commons),
        posting_(std::make_shared<const Posting>(Posting{std::move(plan)})),
        job_(std::move(job)),
        stopping_(std::move(stopping)) {}

  void advance() {
    const bool unwanted =
        job_.stage == batch::Stage::cancelling || batch::seconds_now() >= job_.expires_at();
    if (job_.remote_file || !unwanted) find_target();
    if (job_.remote_file && !job_.remote_job) recover();
    if (!job_.remote_job && unwanted) {
      end(job_.stage == batch::Stage::cancelling ? batch::Stage::cancelled : batch::Stage::expired);
      return;
    }
    if (!job_.remote_file) upload();
    if (!job_.remote_job) create();
    follow();
  }

 private:
  std::unique_ptr<Order> order_for(const batch::Line& line) {
    auto made = order_of(commons_, posting_, job_, line);
    if (const auto* problem = std::get_if<Problem>(&made)) throw Setback(problem->message, false);
    return std::move(std::get<std::unique_ptr<Order>>(made));
  }

  void find_target() {
    const auto route = posting_->plan->routes.find(job_.route);
    if (route == posting_->plan->routes.end())
      throw Setback(fmt::format("The route {} is gone.", job_.route), false);
    route_ = &route->second;
    const routing::Mask allowed =
        job_.target ? 0 : order_for(shelf_.pending(job_, 0, 1).at(0))->demand.allowed;
    for (place_ = 0; place_ < route_->upstreams.size(); ++place_) {
      upstream_ = route_->upstreams[place_];
      if (job_.target != upstream_->target.name &&
          ((allowed & routing::bit(place_)) == 0 || !speaks(*upstream_, Api::openai_chat)))
        continue;
      job_.target = upstream_->target.name;
      probe_.emplace(upstream_->route, stopping_);
      return;
    }
    throw Setback(fmt::format("The route {} has no target for it.", job_.route), false);
  }

  std::string ask(std::string method, const std::string& path, std::string body = {},
                  std::string type = "application/json") {
    const Target& target = upstream_->target;
    net::HttpRequest request{std::move(method), upstream_->base + path, target.headers,
                             std::move(body)};
    if (!target.url.query.empty())
      request.path += (contains(path, "?") ? "&" : "?") + target.url.query;
    if (request.method == "POST") request.headers.push_back({"Content-Type", std::move(type)});
    Probe::Page page = probe_->get(request, 10min, most_reply_bytes);
    if (page.status / 100 == 2) return std::move(page.body);
    const std::string said = page.status == 0
                                 ? page.connect_error.value_or("no reply")
                                 : fmt::format("HTTP {}: {}", page.status,
                                               scan_object(page.body)["error"]["message"].text());
    const bool refused = page.status / 100 == 4 && page.status != 429 && page.status != 408;
    throw Setback(
        printable(redact(fmt::format("{} {}: {}", target.name, path, said), target.secrets), 500),
        refused && (!job_.remote_job || page.status == 404));
  }

  static std::string id_in(JsonSpan id) {
    const std::string text = id.text();
    if (text.empty() || printable(text) != text || text.find_first_of(" /?#") != std::string::npos)
      throw Setback("The provider's reply has no id.", false);
    return text;
  }

  // Each goes by its place, so that its result is easy to match.
  void upload() {
    const std::string fence = batch::new_id("tokenpace");
    std::string form = fmt::format(
        "--{0}\r\nContent-Disposition: form-data; name=\"purpose\"\r\n\r\nbatch\r\n"
        "--{0}\r\nContent-Disposition: form-data; name=\"file\"; "
        "filename=\"{1}.jsonl\"\r\nContent-Type: application/jsonl\r\n\r\n",
        fence, job_.id);
    for (const batch::Line& line : shelf_.pending(job_, 0, batch::InputCheck::most_requests)) {
      form += fmt::format(R"({{"custom_id":"{}","method":"POST","url":"{}","body":{}}})"
                          "\n",
                          line.place, job_.endpoint,
                          on_one_line(body_for(*order_for(line), *upstream_)));
    }
    form += fmt::format("\r\n--{}--\r\n", fence);
    job_.remote_file = id_in(scan_object(
        ask("POST", "/files", std::move(form), "multipart/form-data; boundary=" + fence))["id"]);
    shelf_.note_handover(job_);
  }

  // It may have been made, and the reply lost.
  void recover() {
    for (std::string after;;) {
      const std::string text = ask("GET", "/batches?limit=100" + after);
      const JsonObject page = scan_object(text);
      const std::vector<JsonSpan> jobs = page["data"].items();
      for (const JsonSpan other : jobs) {
        if (!other["input_file_id"].is(*job_.remote_file)) continue;
        job_.remote_job = id_in(other["id"]);
        shelf_.note_handover(job_);
        return;
      }
      if (jobs.empty() || !page["has_more"].is_true() ||
          jobs.back()["created_at"].count() < job_.created_at - 3'600)
        return;
      after = "&after=" + id_in(jobs.back()["id"]);
    }
  }

  void create() {
    const std::string body =
        fmt::format(R"({{"input_file_id":{},"endpoint":"{}","completion_window":"24h"}})",
                    json_string(*job_.remote_file), job_.endpoint);
    job_.remote_job = id_in(scan_object(ask("POST", "/batches", body))["id"]);
    shelf_.note_handover(job_);
  }

  void follow() {
    const std::string text = ask("GET", "/batches/" + *job_.remote_job);
    const JsonObject remote = scan_object(text);
    const batch::Stage stage =
        enum_named<batch::Stage>(remote["status"].text()).value_or(batch::Stage::in_progress);
    if (stage < batch::Stage::completed) {
      job_.completed = remote["request_counts"]["completed"].count().value_or(0);
      job_.failed = remote["request_counts"]["failed"].count().value_or(0);
      shelf_.note_handover(job_);
      if (job_.stage == batch::Stage::cancelling && stage != job_.stage)
        ask("POST", "/batches/" + *job_.remote_job + "/cancel");
      return;
    }
    std::vector<std::string> files;
    for (const char* name : {"output_file_id", "error_file_id"}) {
      if (!remote[name].escaped().empty()) files.push_back(id_in(remote[name]));
    }
    std::vector<std::string> contents;
    contents.reserve(files.size());
    for (const std::string& file : files)
      contents.push_back(ask("GET", "/files/" + file + "/content"));
    job_.completed = job_.failed = 0;
    shelf_.note_handover(job_);
    for (const std::string& content : contents) take_results(content);
    const JsonSpan errors = remote["errors"]["data"];
    end(stage, errors.items().empty() ? std::nullopt : std::optional(on_one_line(errors.raw())));
    if (answers_ > 0) enter_in_ledger();
    files.push_back(*job_.remote_file);
    for (const std::string& file : files) ask("DELETE", "/files/" + file);
  }

  void take_results(std::string_view content) {
    std::map<std::string, batch::Line> asked;
    for (batch::Line& line : shelf_.pending(job_, 0, batch::InputCheck::most_requests))
      asked[std::to_string(line.place)] = std::move(line);
    std::vector<batch::Result> results;
    for (const std::string_view text : batch::lines_of(content)) {
      const JsonObject line = scan_object(text);
      const auto request = asked.extract(line["custom_id"].text());
      if (!request) continue;
      const JsonSpan response = line["response"];
      const auto status = static_cast<int>(
          std::min<std::int64_t>(response["status_code"].count().value_or(0), 999));
      results.push_back(
          status == 0 ? batch::unanswered(request.mapped(), printable(line["error"]["code"].text()),
                                          printable(line["error"]["message"].text()))
                      : batch::answered(request.mapped(), status,
                                        redact(response["body"].raw(), upstream_->long_secrets)));
      if (status == 200) count(response["body"]["usage"]);
    }
    shelf_.add_results(job_.id, results);
  }

  void count(JsonSpan usage) {
    const auto either = [&](const char* one, const char* other) {
      return usage[one].count().value_or(usage[other].count().value_or(0));
    };
    const Tokens tokens{either("prompt_tokens", "input_tokens"),
                        either("completion_tokens", "output_tokens")};
    ++answers_;
    tokens_.input += tokens.input;
    tokens_.output += tokens.output;
    if (const auto& price = upstream_->target.price)
      full_price_ = full_price_.value_or(0) + plain_cost(*price, tokens);
  }

  void end(batch::Stage stage, const std::optional<std::string>& errors = std::nullopt) {
    shelf_.end(job_.id, stage, batch::seconds_now(), errors);
  }

  // One record for the whole job, which is all that was timed.
  void enter_in_ledger() {
    const double ms = static_cast<double>(batch::seconds_now() - job_.created_at) * 1e3;
    Record record{.target = upstream_->target.name,
                  .api = std::string(name_of(Api::openai_chat)),
                  .response_id = job_.remote_job,
                  .http_status = 200,
                  .input_tokens = tokens_.input,
                  .output_tokens = tokens_.output};
    record.scheduled_at = record.started_at = WallTime(std::chrono::seconds(job_.created_at));
    record.ttft_ms = record.ttfo_ms = record.total_ms = record.duration_ms = ms;
    record.priority = name_of(Priority::batch);
    record.applied = name_of(Technique::batch);
    record.request_tags = "batch=" + job_.id;
    if (full_price_) {
      record.cost_usd = *full_price_ * batch_price_share;
      record.saved_usd = *full_price_ - *record.cost_usd;
    }
    ledger::Entry entry{.account = route_->accounts[place_],
                        .budget = "",
                        .errand = Errand::handover,
                        .effects = {{Technique::batch, true, std::nullopt, record.saved_usd}}};
    commons_.ledger.add(std::move(entry), std::move(record));
  }

  batch::Shelf& shelf_;
  Commons& commons_;
  std::shared_ptr<const Posting> posting_;
  batch::Job job_;
  std::function<bool()> stopping_;
  const Route* route_ = nullptr;
  const Upstream* upstream_ = nullptr;
  std::size_t place_ = 0;
  std::optional<Probe> probe_;
  std::int64_t answers_ = 0;
  Tokens tokens_;
  std::optional<double> full_price_;
};

}  // namespace

Handover::Handover(const std::string& path, Commons& commons, PlanSource plans)
    : shelf_(path), commons_(commons), plans_(std::move(plans)), thread_([this] { run(); }) {}

Handover::~Handover() {
  bell_.close();
  thread_.join();
}

void Handover::run() {
  std::map<std::string, Instant> due;
  const auto tend = [&](const batch::Job& job) {
    const Duration age = std::chrono::seconds(batch::seconds_now() - job.created_at);
    due[job.id] = now() + std::clamp<Duration>(age / 10, 500ms, 30s);
    try {
      Dealings(shelf_, commons_, plans_(), job, [this] { return bell_.closed(); }).advance();
    } catch (const Setback& setback) {
      commons_.log.event(ledger::Log::Level::warning, "handover_failed", setback.what(),
                         {{"batch", job.id}, {"final", setback.final}});
      if (setback.final)
        shelf_.end(job.id, batch::Stage::failed, batch::seconds_now(),
                   batch::errors_json("provider_refused", setback.what()));
    }
  };
  Duration patience = 0s;
  for (std::vector<bool> none; bell_.take(none, 0s, std::exchange(patience, 250ms));) {
    try {
      const std::vector<batch::Job> jobs = shelf_.open_jobs();
      if (jobs.empty()) due.clear();
      for (const batch::Job& job : jobs) {
        if (job.via_provider && now() >= due[job.id] && !bell_.closed()) tend(job);
      }
    } catch (const Error& error) {
      commons_.log.event(ledger::Log::Level::error, "batch_store_failed", error.what());
      patience = 5s;
    }
  }
}

}  // namespace tokenpace::gateway
