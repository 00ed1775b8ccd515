#include "gateway/techniques/batch/line_request.h"

#include <algorithm>

namespace tokenpace::gateway::batch {

const Key* key_of(const Job& job, const ConfigSnapshot& snapshot) {
  const auto key = std::ranges::find(snapshot.keys, job.owner,
                                     [](const Key& each) { return owner_of({}, &each); });
  return key != snapshot.keys.end() ? &*key : nullptr;
}

bool has_lost_its_key(const Job& job, const ConfigSnapshot& snapshot) {
  return key_of(job, snapshot) == nullptr &&
         (!snapshot.keys.empty() || job.owner.starts_with("key "));
}

net::Reservation reservation_for(const Job& job, const ConfigSnapshot& snapshot,
                                 SharedState& shared_state) {
  const Key* key = key_of(job, snapshot);
  return {&shared_state.memory, key != nullptr ? key->tenant() : hash_of(job.owner)};
}

std::variant<std::unique_ptr<RequestContext>, Problem> context_of(
    SharedState& shared_state, std::shared_ptr<const WorkerConfig> worker_config, const Job& job,
    const Line& line) {
  const ConfigSnapshot& snapshot = *worker_config->snapshot;
  if (has_lost_its_key(job, snapshot))
    return Problem{401, "invalid_api_key", "The key that made this batch is gone."};
  const std::array<BodyField, 3> whole{
      {{"stream", ""}, {"stream_options", ""}, {"background", ""}}};
  net::ReceivedRequest request{
      {.method = "POST",
       .target = job.endpoint,
       .headers = {{"x-tokenpace-priority", "batch"}, {"x-tokenpace-tags", "batch=" + job.id}}},
      with_members(scan_object(scan_object(line.text)["body"].raw()), whole),
      now(),
      reservation_for(job, snapshot, shared_state)};
  auto context = std::make_unique<RequestContext>(std::move(worker_config), std::move(request),
                                                  key_of(job, snapshot));
  if (auto problem = read_call(*context, shared_state.resources)) return *problem;
  context->patience = 30min;
  context->techniques.applied.add(Technique::batch);
  return context;
}

}  // namespace tokenpace::gateway::batch
