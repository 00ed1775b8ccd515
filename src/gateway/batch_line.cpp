#include "gateway/batch_line.h"

#include <algorithm>

namespace tokenpace::gateway {

std::variant<std::unique_ptr<Order>, Problem> order_of(Commons& commons,
                                                       std::shared_ptr<const Posting> posting,
                                                       const batch::Job& job,
                                                       const batch::Line& line) {
  const std::vector<Key>& keys = posting->plan->keys;
  const auto key =
      std::ranges::find(keys, job.owner, [](const Key& each) { return owner_of({}, &each); });
  if (!keys.empty() && key == keys.end())
    return Problem{401, "invalid_api_key", "The key that made this batch is gone."};
  const std::array<BodyField, 3> whole{
      {{"stream", ""}, {"stream_options", ""}, {"background", ""}}};
  net::ReceivedRequest request{
      {.method = "POST",
       .target = job.endpoint,
       .headers = {{"x-tokenpace-priority", "batch"}, {"x-tokenpace-tags", "batch=" + job.id}}},
      with_members(scan_object(scan_object(line.text)["body"].raw()), whole),
      now()};
  auto order = std::make_unique<Order>(std::move(posting), commons.held_bytes, std::move(request),
                                       key != keys.end() ? &*key : nullptr);
  if (auto problem = read_call(*order, commons.pins)) return *problem;
  order->demand.limits = {};
  order->patience = 30min;
  order->treatment.applied.add(Technique::batch);
  return order;
}

}  // namespace tokenpace::gateway
