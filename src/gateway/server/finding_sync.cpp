#include "gateway/server/finding_sync.h"

#include "base/json.h"
#include "base/json_writer.h"
#include "gateway/proxy/answer_check.h"
#include "gateway/techniques/trial/trial.h"
#include "results/render/trials.h"

namespace tokenpace::gateway {

store::Database& FindingSync::database() {
  if (!database_) database_ = store::Database::open(location_, store::Database::live_patience);
  return *database_;
}

void FindingSync::save(const std::string& name, const std::string& json) {
  if (saved_[name] == json || !database().find(run_)) return;
  database().save_state(run_, name, json);
  saved_[name] = json;
}

void FindingSync::sync_trial(const Route& route) {
  trial::Trial* own = trial::trial_of(route);
  if (own == nullptr) return;
  const results::TrialFinding found = own->finding();
  if (found.verdict == results::TrialVerdict::better && !found.stopped &&
      won_.insert(own->id()).second)
    log_.event(telemetry::Log::Level::info, "trial_won", join(headline_of(found).sentences, " "),
               {{"route", route.name}, {"to_adopt", found.to_adopt}});
  const std::string name = TrialState::name_for(own->id());
  for (const std::string& json :
       found.stopped ? std::vector<std::string>() : database().states_of_other_runs(run_, name)) {
    TrialState other;
    JsonParser().parse(json).read_fields(other);
    if (other.stopped) own->stop_as(other);
  }
  save(name, to_json(own->state()));
}

void FindingSync::sync(const ConfigSnapshot& snapshot) {
  const std::scoped_lock lock(mutex_);
  try {
    for (const auto& [name, route] : snapshot.routes) {
      sync_trial(route);
      for (const results::Agreement& each : route.checks->tallies()) {
        if (each.paused) save(each.state_name(), json_string(*each.paused));
      }
    }
  } catch (const Error&) {
    database_.reset();  // The writer tells of a store that is away.
  }
}

}  // namespace tokenpace::gateway
