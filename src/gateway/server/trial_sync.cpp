#include "gateway/server/trial_sync.h"

#include "base/json.h"
#include "base/json_writer.h"
#include "gateway/techniques/trial/trial.h"
#include "results/render/trials.h"

namespace tokenpace::gateway {

void TrialSync::sync(const ConfigSnapshot& snapshot) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [route_name, route] : snapshot.routes) {
    trial::Trial* own = trial::trial_of(route);
    if (own == nullptr) continue;
    if (const results::TrialFinding found = own->finding();
        found.verdict == results::TrialVerdict::better && !found.stopped &&
        won_.insert(own->id()).second) {
      log_.event(telemetry::Log::Level::info, "trial_won", join(headline_of(found).sentences, " "),
                 {{"route", route_name}, {"to_adopt", found.to_adopt}});
    }
    const std::string name = TrialState::name_for(own->id());
    try {
      if (!database_) database_ = store::Database::open(location_, store::Database::live_patience);
      for (const std::string& json : own->stopped() ? std::vector<std::string>()
                                                    : database_->states_of_other_runs(run_, name)) {
        TrialState other;
        JsonParser().parse(json).read_fields(other);
        if (other.stopped) own->stop_as(other);
      }
      if (const std::string json = to_json(own->state());
          saved_[name] != json && database_->find(run_)) {
        database_->save_state(run_, name, json);
        saved_[name] = json;
      }
    } catch (const Error&) {
      database_.reset();  // The writer tells of a store that is away.
    }
  }
}

}  // namespace tokenpace::gateway
