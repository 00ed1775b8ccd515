#pragma once
// What `tune` says before and while it searches.
#include <string>
#include <vector>

#include "commands/tune/launch_workload.h"
#include "commands/tune/variants.h"

namespace tokenpace::tune {

// Against the engine's help. Returns what will not be tried, or could not be checked. Throws Error.
std::vector<Warning> check_recipe(Variants& variants);

void print_dry_run(const Variants& variants, const SearchPlan& plan,
                   const std::vector<Warning>& warnings, bool as_json);
void print_plan(const Variants& variants, const SearchPlan& plan,
                const std::vector<Warning>& warnings);
void print_files_made(const Variants& variants);

class LaunchProgress {
 public:
  // A heading, where the launch opens a round; and on a terminal its name, until it has ended.
  std::string before(const LaunchRequest& request, const LaunchWorkload& workload);
  static std::string after(const Launch& launch);

 private:
  std::optional<std::pair<SearchStage, std::int64_t>> round_;
};

}  // namespace tokenpace::tune
