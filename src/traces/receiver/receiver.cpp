#include "traces/receiver/receiver.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/scheduling.h"
#include "base/text.h"
#include "base/units.h"
#include "traces/receiver/pending_reply.h"

namespace tokenpace::traces {
namespace {

// A record is several times the size of its spans, so a large request is stored in parts.
constexpr std::size_t spans_at_once = 2'048, spans_in_a_write = 8'192;

TraceTable::Settings bounded(TraceTable::Settings settings) {
  settings.most_bytes = std::min(settings.most_bytes, std::size_t{96} << 20U);
  settings.most_records = 4'000;
  return settings;
}

std::string why_rejected(const Receiver::Counts& counts) {
  std::vector<std::string> causes;
  const auto add = [&](std::int64_t spans, std::string_view cause) {
    if (spans > 0) causes.push_back(fmt::format("{} {}.", count_of(spans, "span"), cause));
  };
  add(counts.invalid, "had no ids, or times that cannot be");
  add(counts.late, "came after the rest of the trace was finished and forgotten");
  add(counts.too_many, "went past the limit of " + format_count(TraceTable::most_spans_in_a_trace) +
                           " in one trace");
  return join(causes, " ");
}

}  // namespace

Receiver::Counts& Receiver::Counts::operator+=(const Counts& more) {
  for (const auto count : {&Counts::accepted, &Counts::invalid, &Counts::late, &Counts::too_many,
                           &Counts::open_traces})
    this->*count += more.*count;
  for (const auto& [status, requests] : more.refused) refused[status] += requests;
  return *this;
}

Receiver::Receiver(Settings settings, store::Writer& writer)
    : settings_(std::move(settings)),
      writer_(writer),
      table_(bounded(settings_.table)),
      thread_([this] { run(); }) {}

std::unique_ptr<net::Session> Receiver::serve(net::Loop& loop, net::ReceivedRequest&& request,
                                              const Tenant& tenant, net::Responder& responder) {
  const auto reply = [&](const net::Response& response) {
    responder.respond(response.status, response.headers, response.body);
    return nullptr;
  };
  if (signal_of(request.head) != Signal::traces) return reply(success_for(request.head));
  std::unique_lock lock(mutex_);
  if (stopping_ ||
      std::cmp_greater_equal(std::ranges::count(waiting_, tenant, &Export::tenant), most_waiting)) {
    const Refusal refusal = stopping_ ? Refusal{503, "The receiver is stopping."}
                                      : Refusal{429, "Too many batches are waiting to be stored."};
    ++counts_[tenant].refused[refusal.status];
    lock.unlock();
    return reply(refusal_for(request.head, refusal));
  }
  auto session = std::make_unique<PendingReply>(responder);
  waiting_.push_back({std::move(request), tenant, session->sender(loop)});
  lock.unlock();
  changed_.notify_one();
  return session;
}

std::map<Receiver::Tenant, Receiver::Counts> Receiver::counts() const {
  const std::scoped_lock lock(mutex_);
  return counts_;
}

void Receiver::count_refused(const Tenant& tenant, int status) {
  const std::scoped_lock lock(mutex_);
  ++counts_[tenant].refused[status];
}

void Receiver::stop() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

std::optional<Receiver::Export> Receiver::next(Duration patience) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [&] { return stopping_ || !waiting_.empty(); });
  if (waiting_.empty()) return std::nullopt;
  std::optional<Export> one = std::move(waiting_.front());
  waiting_.pop_front();
  return one;
}

// The requests that came during one write share the next.
void Receiver::run() {
  if (settings_.gives_way) give_way();
  for (bool last = false; !last;) {
    std::vector<Export> exports;
    std::optional<Export> one = next(1s);
    if (failure_) store_changes(now());
    for (; one; one = next(0s)) {
      take(exports.emplace_back(std::move(*one)));
      if (unstored_spans_ >= spans_in_a_write || exports.size() >= most_waiting) break;
    }
    if (!failure_) store_changes(now());
    answer(exports);
    const std::scoped_lock lock(mutex_);
    last = stopping_ && waiting_.empty();
  }
  store_changes(Instant::max());
}

// A request that is refused half way comes again, and the table skips the spans that it has.
void Receiver::take(Export& one) {
  if (failure_) return;
  std::variant<SpanBatch, Refusal> read =
      read_export(one.request, settings_.attributes, settings_.gateway_spans);
  one.request.memory = {};
  if (auto* refusal = std::get_if<Refusal>(&read)) {
    one.refusal = std::move(*refusal);
    return;
  }
  auto& batch = std::get<SpanBatch>(read);
  one.counts.invalid = batch.invalid;
  for (std::span<Span> rest = batch.spans; !rest.empty();) {
    const std::span<Span> part = rest.first(std::min(rest.size(), spans_at_once));
    rest = rest.subspan(part.size());
    if (unstored_spans_ >= spans_in_a_write && !store_changes(now())) return;
    // Only a trace that is stored can be forgotten.
    if (!table_.make_room(part, one.tenant, now()) &&
        !(store_changes(now()) && table_.make_room(part, one.tenant, now()))) {
      one.refusal = failure_.value_or(
          Refusal{503, "Too many traces are open, whose root span has yet to come."});
      return;
    }
    const TraceTable::Refused refused = table_.add(
        {std::move_iterator(part.begin()), std::move_iterator(part.end())}, one.tenant, now());
    unstored_spans_ += part.size();
    one.counts.accepted += std::ssize(part) - refused.late - refused.too_many;
    one.counts.late += refused.late;
    one.counts.too_many += refused.too_many;
  }
}

// The table takes its changes to be stored, so those that were refused go first the next time.
bool Receiver::store_changes(Instant at) {
  try {
    if (!unstored_.empty()) writer_.write_now(unstored_);
    for (bool more = true; more;) {
      TraceTable::Changes changes = table_.take_changes(at, settings_.on_changes != nullptr);
      if (settings_.on_changes) settings_.on_changes(changes);
      for (ResultInfo& result : changes.results) writer_.add(std::move(result));
      more = changes.more;
      unstored_ = std::move(changes.records);
      if (!unstored_.empty()) writer_.write_now(unstored_);
    }
    unstored_spans_ = 0;
    failure_.reset();
  } catch (const Error& error) {
    failure_ = {503, fmt::format("The spans cannot be stored: {} {}", error.what(), error.fix())};
  }
  return !failure_;
}

void Receiver::answer(std::vector<Export>& exports) {
  std::unique_lock lock(mutex_);
  for (Export& one : exports) {
    if (!one.refusal) one.refusal = failure_;
    Counts& counts = counts_[one.tenant];
    if (one.refusal) {
      ++counts.refused[one.refusal->status];
    } else {
      counts += one.counts;
    }
  }
  for (auto& [tenant, counts] : counts_)
    counts.open_traces = static_cast<std::int64_t>(table_.unfinished_of(tenant));
  lock.unlock();

  for (const Export& one : exports) {
    const Refusal said = one.refusal.value_or(Refusal{200, why_rejected(one.counts)});
    if (settings_.on_refusal && !said.message.empty()) settings_.on_refusal(said);
    const net::HttpHead& head = one.request.head;
    one.answer(one.refusal ? refusal_for(head, said)
                           : success_for(head, one.counts.rejected(), said.message));
  }
}

}  // namespace tokenpace::traces
