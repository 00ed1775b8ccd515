#include "gateway/techniques/batch/line_request.h"

#include <algorithm>

namespace tokenpace::gateway::batch {

const Key* key_of(const Job& job, const ConfigSnapshot& plan) {
  const auto key =
      std::ranges::find(plan.keys, job.owner, [](const Key& each) { return owner_of({}, &each); });
  return key != plan.keys.end() ? &*key : nullptr;
}

bool has_lost_its_key(const Job& job, const ConfigSnapshot& plan) {
  return key_of(job, plan) == nullptr && (!plan.keys.empty() || job.owner.starts_with("key "));
}

net::Reservation reservation_for(const Job& job, const ConfigSnapshot& plan, SharedState& commons) {
  const Key* key = key_of(job, plan);
  return {&commons.memory, hash_of(key != nullptr ? key->name : job.owner)};
}

std::variant<std::unique_ptr<RequestContext>, Problem> order_of(
    SharedState& commons, std::shared_ptr<const WorkerConfig> posting, const Job& job,
    const Line& line) {
  const ConfigSnapshot& plan = *posting->plan;
  if (has_lost_its_key(job, plan))
    return Problem{401, "invalid_api_key", "The key that made this batch is gone."};
  const std::array<BodyField, 3> whole{
      {{"stream", ""}, {"stream_options", ""}, {"background", ""}}};
  net::ReceivedRequest request{
      {.method = "POST",
       .target = job.endpoint,
       .headers = {{"x-tokenpace-priority", "batch"}, {"x-tokenpace-tags", "batch=" + job.id}}},
      with_members(scan_object(scan_object(line.text)["body"].raw()), whole),
      now(),
      reservation_for(job, plan, commons)};
  auto order =
      std::make_unique<RequestContext>(std::move(posting), std::move(request), key_of(job, plan));
  if (auto problem = read_call(*order, commons.resources)) return *problem;
  order->patience = 30min;
  order->treatment.applied.add(Technique::batch);
  return order;
}

}  // namespace tokenpace::gateway::batch
