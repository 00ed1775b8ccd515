#include "store/import/request_arrays.h"

#include <fmt/format.h>

#include <numeric>

#include "loadgen/workload/table.h"

namespace tokenpace::imports {
namespace {

std::vector<Json> array_items(Json list) {
  std::vector<Json> items;
  list.for_each_item([&](Json item) { items.push_back(item); });
  return items;
}

}  // namespace

std::vector<ListedRequest> listed_requests(Json document, const loadgen::RowReader& rows) {
  const std::size_t count = array_items(loadgen::member(document, "ttfts")).size();
  if (count == 0) return {};
  const auto column = [&](std::string_view name, bool needed = false) {
    const Json list = loadgen::member(document, name);
    std::vector<Json> items = list || needed ? array_items(list) : std::vector<Json>(count);
    if (items.size() == count) return items;
    throw Numbers{rows}.error(
        fmt::format("{} has {} entries, and ttfts has {}.", name, items.size(), count));
  };
  const auto ttfts = column("ttfts");
  const auto itls = column("itls", true);
  const auto inputs = column("input_lens");
  const auto outputs = column("output_lens", true);
  const auto errors = column("errors");
  const auto latencies = column("latencies");
  const auto starts = column("start_times");
  const auto queues = column("queue_times");

  std::vector<ListedRequest> requests;
  requests.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    const Numbers read{rows, fmt::format("request {}", i + 1)};
    ListedRequest& request = requests.emplace_back(
        ListedRequest{.record = {.input_tokens = read.count(inputs[i], "input_lens")},
                      .gaps_ms = read.amounts(itls[i], "itls", 1e3),
                      .start_ms = read.amount(starts[i], "start_times", 1e3),
                      .queue_ms = read.amount(queues[i], "queue_times", 1e3)});
    Record& record = request.record;
    // It writes 0 for what a failed request lacks.
    if (const auto ttft = read.amount(ttfts[i], "ttfts", 1e3); ttft > 0) {
      record.ttft_ms = ttft;
      record.total_ms = std::accumulate(request.gaps_ms.begin(), request.gaps_ms.end(), *ttft);
    }
    const auto latency = read.amount(latencies[i], "latencies", 1e3);
    record.duration_ms = latency > 0 ? latency : record.total_ms;
    if (const auto tokens = read.count(outputs[i], "output_lens"); tokens > 0)
      record.output_tokens = tokens;
    if (!record.output_tokens || !record.ttft_ms || label_in(errors[i]))
      set_failure(record, errors[i].text());
  }
  return requests;
}

}  // namespace tokenpace::imports
