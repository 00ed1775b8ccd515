#include "store/import/trace_run.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <tuple>

#include "base/digest.h"
#include "base/lists.h"
#include "base/units.h"
#include "store/import/ranges.h"
#include "traces/trace_table.h"

namespace tokenpace::imports {
namespace {

using traces::Span;
using SpansOfTrace = std::span<Span>;

constexpr std::string_view why_invalid =
    "no id, no start, an end before the start, or a length of over 7 days";

// A name with no dot may be one of a report's own, such as "input".
std::vector<std::string> without_content(std::vector<std::string> attributes) {
  for (const std::string& name : attributes) {
    if (!contains(name, ".") || !traces::holds_content(name)) continue;
    throw Error(fmt::format("the attribute \"{}\" may hold a prompt or an answer, which tokenpace "
                            "never keeps.",
                            printable(name, 80)),
                "Name one that holds a label, such as user.id.");
  }
  std::erase_if(attributes, traces::holds_content);
  return attributes;
}

// In the order that they began. Of two spans with one id, the longer comes first and is kept.
std::vector<SpansOfTrace> traces_in_order(std::vector<Span>& spans) {
  std::ranges::sort(spans, [](const Span& a, const Span& b) {
    return std::tie(a.trace, a.start, a.id, b.end, b.failed, a.parent, a.name) <
           std::tie(b.trace, b.start, b.id, a.end, a.failed, b.parent, b.name);
  });
  std::vector<SpansOfTrace> all;
  for (auto first = spans.begin(); first != spans.end(); first += std::ssize(all.back())) {
    all.emplace_back(first, std::find_if(first, spans.end(), [&](const Span& span) {
                       return span.trace != first->trace;
                     }));
  }
  std::ranges::sort(all, {},
                    [](SpansOfTrace trace) { return std::tie(trace[0].start, trace[0].trace); });
  return all;
}

std::string id_of(const std::vector<Span>& sorted, std::string_view source) {
  Digest digest;
  fmt::memory_buffer text;
  for (const Span* last = nullptr; const Span& span : sorted) {
    const bool new_trace = last == nullptr || last->trace != span.trace;
    if (new_trace) digest.add(traces::hex_of(span.trace));
    if (!new_trace && last->id == span.id) continue;
    last = &span;
    text.clear();
    fmt::format_to(fmt::appender(text), "{} {} {} {} {}", span.id, span.name, span.failed,
                   span.start.time_since_epoch().count(), span.end.time_since_epoch().count());
    digest.add({text.data(), text.size()});
  }
  return digest.add(source).id();
}

// Gives a table one whole trace at a time, so that no record is ever replaced.
class TraceSaver {
 public:
  TraceSaver(Run run, store::Database& into)
      : run_(std::move(run)),
        into_(into),
        table_({.most_spans = 50'000, .settle_after = {}, .give_up_after = {}, .next_id = [this] {
                  return next_id_++;
                }}) {}

  // A trace with no root is given the kind of others that had its stages, so it waits for them.
  void add_all(const std::vector<SpansOfTrace>& all) {
    std::vector<std::pair<SpansOfTrace, std::int64_t>> rootless;
    for (const SpansOfTrace trace : all) {
      if (std::ranges::any_of(trace, [](const Span& span) { return span.parent == 0; })) {
        add(trace);
      } else {
        rootless.emplace_back(trace, next_id_);
        next_id_ += std::ssize(trace) + 1;
      }
    }
    for (const auto& [trace, first_id] : rootless) {
      next_id_ = first_id;
      add(trace);
    }
  }

  void finish(std::int64_t invalid, const std::vector<Warning>& notes) {
    std::vector<ResultInfo> infos;
    for (auto& [index, info] : results_) {
      info.ending = StopReason::limit;
      append_all(info.notes, notes);
      if (invalid > 0) {
        info.notes.push_back(
            {"invalid_spans", fmt::format("The figures leave out {} of the file, with {}.",
                                          count_of(invalid, "span"), why_invalid)});
      }
      if (too_many_ > 0) {
        info.notes.push_back(
            {"too_many_spans",
             fmt::format("The figures leave out {} past a trace's limit of {}. Those tasks keep "
                         "their times, but lack their last stages and calls.",
                         count_of(too_many_, "span"),
                         format_count(traces::TraceTable::most_spans_in_a_trace))});
      }
      infos.push_back(std::move(info));
    }
    into_.save(run_, infos, records_);
  }

 private:
  void add(SpansOfTrace trace) {
    constexpr std::size_t batch_size = 1'000;
    std::ignore = table_.has_room_for(trace.size(), {});
    too_many_ +=
        table_.add({std::move_iterator(trace.begin()), std::move_iterator(trace.end())}, {}, {})
            .too_many;
    traces::TraceTable::Changes changes = table_.take_changes({}, false);
    for (ResultInfo& info : changes.results) results_[info.index] = std::move(info);
    std::ranges::move(changes.records, std::back_inserter(records_));
    if (records_.size() < batch_size) return;
    into_.save(run_, {}, records_);
    records_.clear();
  }

  Run run_;
  store::Database& into_;
  std::int64_t next_id_ = 0, too_many_ = 0;
  traces::TraceTable table_;
  std::map<std::int64_t, ResultInfo> results_;
  std::vector<Record> records_;
};

}  // namespace

TraceRun::TraceRun(InputFile file, std::string source, const std::vector<std::string>& attributes)
    : file_(std::move(file)), source_(std::move(source)), builder_(without_content(attributes)) {}

void TraceRun::take_built() {
  traces::SpanBatch batch = builder_.take();
  invalid_ += batch.invalid;
  invalid_ += static_cast<std::int64_t>(
      std::erase_if(batch.spans, [](const Span& span) { return span.end >= latest_date; }));
  if (spans_.size() + batch.spans.size() > most_spans) {
    throw Error(
        fmt::format("{} is over the limit of {} spans.", file_.path(), format_count(most_spans)),
        "Export a shorter time, or send the spans to tokenpace collect.");
  }
  std::ranges::move(batch.spans, std::back_inserter(spans_));
}

void TraceRun::save(store::Database& into) && {
  if (saw_nothing())
    throw Error(fmt::format("{} holds no span.", file_.path()), "Export a time that had traffic.");
  if (spans_.empty()) {
    throw Error(fmt::format("{} has {}, and none can be used: each has {}.", file_.path(),
                            count_of(invalid_, "span"), why_invalid),
                source_ == "otlp" ? "Give the file as it was exported. A traceId has 32 hex "
                                    "digits, a spanId has 16, and times are in nanoseconds."
                                  : "Give the file as it was exported.");
  }
  const std::vector<SpansOfTrace> all = traces_in_order(spans_);
  TraceSaver saver({.id = id_of(spans_, source_), .source = source_, .started_at = all[0][0].start},
                   into);
  saver.add_all(all);
  saver.finish(invalid_, notes_);
}

}  // namespace tokenpace::imports
