#include "gateway/techniques/batch/provider_job.h"

#include <fmt/format.h>

#include <algorithm>
#include <exception>
#include <set>

#include "base/hash.h"
#include "base/json_writer.h"
#include "gateway/proxy/outbound.h"
#include "gateway/techniques/batch/input.h"
#include "gateway/techniques/batch/line_request.h"
#include "llm/client/probe.h"

namespace tokenpace::gateway::batch {
namespace {

constexpr std::size_t lines_at_a_time = 256, stored_at_a_time = std::size_t{1} << 20U;
constexpr std::size_t longest_result_bytes = std::size_t{32} << 20U;
constexpr double batch_price_share = 0.5;
// A creation whose reply was lost may still be under way, or not yet in the provider's list.
constexpr Duration time_to_appear = 10s;

class ProviderBatch {
 public:
  ProviderBatch(Job job, ProviderStep step)
      : batch_store_(step.batch_store),
        shared_state_(step.shared_state),
        worker_config_(
            std::make_shared<const WorkerConfig>(WorkerConfig{std::move(step.snapshot)})),
        job_(std::move(job)),
        progress_(step.progress),
        unpaid_tokens_(step.unpaid_tokens),
        stopping_(std::move(step.stopping)) {}

  void advance() {
    // Nobody could fetch its results.
    if (job_.remote_file && job_.stage == Stage::in_progress &&
        has_lost_its_key(job_, *worker_config_->snapshot)) {
      batch_store_.cancel(job_.id, seconds_now());
      job_.stage = Stage::cancelling;
    }
    const bool unwanted = job_.stage == Stage::cancelling || seconds_now() >= job_.expires_at();
    if (job_.remote_file) find_target(0);
    if (job_.remote_file && !job_.remote_job && !knows_if_created()) return;
    if (!job_.remote_job && unwanted) {
      end(job_.stage == Stage::cancelling ? Stage::cancelled : Stage::expired);
      return;
    }
    if (!job_.remote_file && !(admit() && upload())) return;
    if (!job_.remote_job) create();
    follow();
  }

 private:
  // Gives `take` the request of each line after `place` until it returns false. A line that the
  // gateway would refuse gets that refusal as its result.
  bool for_each_request(std::int64_t place,
                        const std::function<bool(const Line&, const RequestContext&)>& take) {
    find_route();
    std::vector<Result> refused;
    const auto take_line = [&](const Line& line) {
      place = line.place;
      auto made = context_of(shared_state_, worker_config_, job_, line);
      if (const Key* key = key_of(job_, *worker_config_->snapshot);
          key != nullptr && key->settings.spend.any())
        made = Problem{403, "price_required",
                       "Your key has a dollar limit, which cannot stop a job at a provider."};
      if (const auto* context = std::get_if<std::unique_ptr<RequestContext>>(&made)) {
        if (upstream_ == nullptr || ((*context)->route_request.allowed & routing::bit(place_)) != 0)
          return take(line, **context);
        made = Problem{400, "wrong_target",
                       "This request needs another target than the batch's first one."};
      }
      const Problem& problem = std::get<Problem>(made);
      refused.push_back(answered(line, problem.status, llm::error_body(Api::openai_chat, problem)));
      return true;
    };
    for (;; refused.clear()) {
      const auto lines = batch_store_.pending(job_, place, lines_at_a_time, stored_at_a_time);
      const bool took_all = std::ranges::all_of(lines, take_line);
      if (!refused.empty()) batch_store_.add_results(job_.id, refused);
      if (lines.empty() || !took_all) return took_all;
    }
  }

  // The provider runs all lines at once, so the job waits until its key could have sent them all.
  bool admit() {
    return for_each_request(progress_.admitted_to,
                            [&](const Line& line, const RequestContext& context) {
                              if (!pay_for_earlier_output(context.route_request) ||
                                  !shared_state_.dispatcher.charge_if_spare(context.route_request))
                                return false;
                              progress_.admitted_to = line.place;
                              return true;
                            });
  }

  bool pay_for_earlier_output(routing::RouteRequest route_request) {
    route_request.limits.rpm.reset();
    for (; unpaid_tokens_ > 0 && route_request.limits.tpm; unpaid_tokens_ -= route_request.tokens) {
      route_request.tokens =
          std::min(unpaid_tokens_, static_cast<double>(*route_request.limits.tpm) / 8);
      if (!shared_state_.dispatcher.charge_if_spare(route_request)) return false;
    }
    return true;
  }

  void find_route() {
    const auto route = worker_config_->snapshot->routes.find(job_.route);
    if (route == worker_config_->snapshot->routes.end())
      throw ProviderError(fmt::format("The route {} is gone.", job_.route), false);
    route_ = &route->second;
  }

  // The target that has the job's file, or else the first of those allowed.
  void find_target(routing::Mask allowed) {
    find_route();
    for (place_ = 0; place_ < route_->upstreams.size(); ++place_) {
      upstream_ = route_->upstreams[place_];
      if (job_.target != upstream_->target.name &&
          ((allowed & routing::bit(place_)) == 0 || !serves_openai(upstream_->target)))
        continue;
      job_.target = upstream_->target.name;
      probe_.emplace(upstream_->route, stopping_);
      return;
    }
    throw ProviderError(fmt::format("The route {} has no target for it.", job_.route), false);
  }

  [[nodiscard]] net::HttpRequest request_for(std::string method, const std::string& path,
                                             std::string body = {},
                                             std::string type = "application/json") const {
    const Target& target = upstream_->target;
    net::HttpRequest request{std::move(method), upstream_->base + path, target.headers,
                             std::move(body)};
    if (target.key_command) request.headers.push_back(target.key_command->key()->header);
    if (!target.url.query.empty())
      request.path += (contains(path, "?") ? "&" : "?") + target.url.query;
    if (request.method == "POST") request.headers.push_back({"Content-Type", std::move(type)});
    return request;
  }

  [[nodiscard]] std::string body_of(llm::Probe::Page page, const std::string& path) const {
    if (page.status / 100 == 2) return std::move(page.body);
    const Target& target = upstream_->target;
    const auto key = target.key_command ? target.key_command->key() : nullptr;
    const bool expired = key && page.status == 401;
    if (expired) target.key_command->note_refused(*key);
    const auto safe = [&](const std::string& text) {
      return printable(redact(key ? redact(text, key->secrets) : text, target.secrets), 500);
    };
    const std::string outcome = page.status == 0 ? page.connect_error.value_or("no reply")
                                                 : fmt::format("HTTP {}", page.status);
    const bool refused =
        page.status / 100 == 4 && page.status != 429 && page.status != 408 && !expired;
    throw ProviderError(safe(fmt::format("{} {}: {}", target.name, path, outcome)),
                        refused && (!job_.remote_job || page.status == 404),
                        safe(scan_object(page.body)["error"]["message"].text()));
  }

  // Other tenants' jobs wait meanwhile.
  std::string ask(std::string method, const std::string& path) {
    return body_of(probe_->get(request_for(std::move(method), path), 1min), path);
  }

  static std::string id_in(JsonSpan id) {
    const std::string text = id.text();
    if (text.empty() || printable(text) != text || text.find_first_of(" /?#") != std::string::npos)
      throw ProviderError("The provider's reply has no id.", false);
    return text;
  }

  // Each line is identified by its place, so that its result is easy to match.
  bool upload() {
    const std::string fence = new_id("tokenpace");
    std::string form = fmt::format(
        "--{0}\r\nContent-Disposition: form-data; name=\"purpose\"\r\n\r\nbatch\r\n"
        "--{0}\r\nContent-Disposition: form-data; name=\"file\"; "
        "filename=\"{1}.jsonl\"\r\nContent-Type: application/jsonl\r\n\r\n",
        fence, job_.id);
    bool any = false;
    for_each_request(0, [&](const Line& line, const RequestContext& context) {
      if (!std::exchange(any, true)) find_target(context.route_request.allowed);
      form += fmt::format(R"({{"custom_id":"{}","method":"POST","url":"{}","body":{}}})"
                          "\n",
                          line.place, job_.endpoint, on_one_line(body_for(context, *upstream_)));
      return true;
    });
    if (!any) {
      end(Stage::completed);
      return false;
    }
    form += fmt::format("\r\n--{}--\r\n", fence);
    const net::HttpRequest request =
        request_for("POST", "/files", std::move(form), "multipart/form-data; boundary=" + fence);
    job_.remote_file = id_in(scan_object(body_of(probe_->get(request, 10min), "/files"))["id"]);
    save_provider_state();
    return true;
  }

  // Its counts so far are those of the lines that were refused here.
  void save_provider_state() {
    const std::optional<Job> stored = batch_store_.job(job_.id);
    job_.completed = stored->completed;
    job_.failed = stored->failed;
    batch_store_.save_provider_state(job_);
  }

  bool knows_if_created() {
    if (!progress_.create_at) progress_.create_at = now() + time_to_appear;
    const bool has_had_time = now() >= *progress_.create_at;
    recover();
    return job_.remote_job || has_had_time;
  }

  // The batch may have been created, and the reply lost.
  void recover() {
    for (std::string after;;) {
      const std::string text = ask("GET", "/batches?limit=100" + after);
      const JsonObject page = scan_object(text);
      const std::vector<JsonSpan> jobs = page["data"].items();
      for (const JsonSpan other : jobs) {
        if (!other["input_file_id"].is(*job_.remote_file)) continue;
        job_.remote_job = id_in(other["id"]);
        save_provider_state();
        return;
      }
      if (!page["data"].is_array())
        throw ProviderError("The provider's list of batches is unreadable.", false);
      if (jobs.empty() || !page["has_more"].is_true()) return;
      // The list has the newest first. The provider's clock may be behind.
      const std::optional<double> oldest = jobs.back()["created_at"].number();
      if (oldest && *oldest < static_cast<double>(job_.created_at - window_s)) return;
      const std::string next = "&after=" + id_in(jobs.back()["id"]);
      if (std::exchange(after, next) == next)
        throw ProviderError("The provider's list of batches does not go on.", false);
    }
  }

  void create() {
    const std::string body =
        fmt::format(R"({{"input_file_id":{},"endpoint":"{}","completion_window":"24h"}})",
                    json_string(*job_.remote_file), job_.endpoint);
    // Uses a new connection: on a reused one that closes at once, the request would be sent twice.
    probe_.emplace(upstream_->route, stopping_);
    llm::Probe::Page page = probe_->get(request_for("POST", "/batches", body), 10min);
    const bool surely_not_made = page.connect_error || page.status == 429;
    progress_.create_at = now() + (surely_not_made ? 0s : time_to_appear);
    job_.remote_job = id_in(scan_object(body_of(std::move(page), "/batches"))["id"]);
    save_provider_state();
  }

  void follow() {
    const std::string text = ask("GET", "/batches/" + *job_.remote_job);
    const JsonObject remote = scan_object(text);
    const Stage stage = enum_named<Stage>(remote["status"].text()).value_or(Stage::in_progress);
    if (stage < Stage::completed) {
      job_.completed = remote["request_counts"]["completed"].count().value_or(0);
      job_.failed = remote["request_counts"]["failed"].count().value_or(0);
      batch_store_.save_provider_state(job_);
      if (job_.stage == Stage::cancelling && stage != job_.stage)
        ask("POST", "/batches/" + *job_.remote_job + "/cancel");
      return;
    }
    std::vector<std::string> files;
    for (const char* name : {"output_file_id", "error_file_id"}) {
      if (!remote[name].escaped().empty()) files.push_back(id_in(remote[name]));
    }
    job_.completed = job_.failed = 0;
    batch_store_.save_provider_state(job_);
    for (const std::string& file : files) download(file);
    const JsonSpan errors = remote["errors"]["data"];
    end(stage, errors.items().empty() ? std::nullopt : std::optional(on_one_line(errors.raw())));
    if (const Key* key = key_of(job_, *worker_config_->snapshot);
        key != nullptr && key->settings.limits.tpm)
      unpaid_tokens_ += static_cast<double>(tokens_.output);
    if (answers_ > 0) record_request();
    files.push_back(*job_.remote_file);
    for (const std::string& file : files) ask("DELETE", "/files/" + file);
  }

  // Results are stored as they come: a job's may be larger than the gateway's memory.
  void download(const std::string& file) {
    const std::string path = "/files/" + file + "/content";
    std::string text;
    std::exception_ptr failure;
    const auto take = [&](std::string_view bytes) {
      if (failure) return;
      text += bytes;
      try {
        if (text.size() > longest_result_bytes)
          throw ProviderError("One of the provider's results is over 32 MiB.", true);
        if (text.size() < stored_at_a_time || !contains(bytes, "\n")) return;
        const std::size_t end = text.rfind('\n') + 1;
        take_results(std::string_view(text).substr(0, end));
        text.erase(0, end);
      } catch (const std::runtime_error&) {
        failure = std::current_exception();
      }
    };
    llm::Probe::Page page = probe_->download(request_for("GET", path), 10min, take);
    if (failure) std::rethrow_exception(failure);
    take_results(text.append(body_of(std::move(page), path)));
  }

  void take_results(std::string_view content) {
    std::vector<Result> results;
    for (const std::string_view text : lines_of(content)) {
      const JsonObject line = scan_object(text);
      const auto place = JsonSpan(line["custom_id"].escaped()).count();
      const auto request = place ? batch_store_.request(job_, *place) : std::nullopt;
      if (!request || !seen_.insert(*place).second) continue;
      const JsonSpan response = line["response"];
      const auto status = static_cast<int>(
          std::min<std::int64_t>(response["status_code"].count().value_or(0), 999));
      results.push_back(status == 0
                            ? unanswered(*request, printable(line["error"]["code"].text()),
                                         printable(line["error"]["message"].text()))
                            : answered(*request, status,
                                       redact(response["body"].raw(), upstream_->long_secrets)));
      if (status != 200) continue;
      count(response["body"]["usage"]);
      note_created(*request, response["body"].raw());
    }
    batch_store_.add_results(job_.id, results);
  }

  // Notes ids such as a stored response's, which the job's key may want to follow up.
  void note_created(const Line& request, std::string_view reply) {
    const auto made = context_of(shared_state_, worker_config_, job_, request);
    if (const auto* context = std::get_if<std::unique_ptr<RequestContext>>(&made))
      shared_state_.note_created(**context, 200, reply, *upstream_);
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

  void end(Stage stage, const std::optional<std::string>& errors = std::nullopt) {
    batch_store_.end(job_.id, stage, seconds_now(), errors);
  }

  // One record for the whole job, which is all that was timed.
  void record_request() {
    const double ms = static_cast<double>(seconds_now() - job_.created_at) * 1e3;
    Record record{.target = upstream_->target.name,
                  .api = std::string(name_of(Api::openai_chat)),
                  .response_id = job_.remote_job,
                  .http_status = 200,
                  .input_tokens = tokens_.input,
                  .output_tokens = tokens_.output};
    record.scheduled_at = record.started_at = WallTime(std::chrono::seconds(job_.created_at));
    record.ttft_ms = record.ttfo_ms = record.total_ms = record.duration_ms = ms;
    record.priority = name_of(Priority::batch);
    if (const Key* key = key_of(job_, *worker_config_->snapshot)) record.tenant = key->name;
    record.applied = name_of(Technique::batch);
    record.request_tags = "batch=" + job_.id;
    if (full_price_) {
      record.cost_usd = *full_price_ * batch_price_share;
      record.saved_usd = *full_price_ - *record.cost_usd;
    }
    telemetry::RequestEvent entry{
        .route_target = route_->route_targets[place_],
        .tenant = record.tenant ? hash_of(*record.tenant) : telemetry::everyone,
        .budget = "",
        .subrequest = SubrequestKind::provider_batch,
        .effects = {{Technique::batch, true, std::nullopt, record.saved_usd}}};
    routing::CostReservation none;
    if (record.tenant)
      shared_state_.dispatcher.settle(none, entry.tenant, record.cost_usd.value_or(0), wall_now());
    shared_state_.record(std::move(entry), std::move(record));
  }

  BatchStore& batch_store_;
  SharedState& shared_state_;
  std::shared_ptr<const WorkerConfig> worker_config_;
  Job job_;
  ProviderProgress& progress_;
  double& unpaid_tokens_;
  std::function<bool()> stopping_;
  const Route* route_ = nullptr;
  const Upstream* upstream_ = nullptr;
  std::size_t place_ = 0;
  std::optional<llm::Probe> probe_;
  std::set<std::int64_t> seen_;  // the lines whose results have come
  std::int64_t answers_ = 0;
  Tokens tokens_;
  std::optional<double> full_price_;
};

}  // namespace

void advance_at_provider(Job job, ProviderStep step) {
  ProviderBatch(std::move(job), std::move(step)).advance();
}

}  // namespace tokenpace::gateway::batch
