#include "gateway/techniques/registry.h"

#include <array>

#include "gateway/techniques/batch/batch.h"
#include "gateway/techniques/cache/cache.h"
#include "gateway/techniques/cascade/cascade.h"
#include "gateway/techniques/complexity/complexity.h"
#include "gateway/techniques/compression/compression.h"
#include "gateway/techniques/disaggregation/prefill.h"
#include "gateway/techniques/keep_warm/keep_warm.h"
#include "gateway/techniques/output_limit/output_limit.h"
#include "gateway/techniques/prompt_cache/prompt_cache.h"
#include "gateway/techniques/response_store/response_store.h"
#include "gateway/techniques/trial/trial.h"
#include "gateway/techniques/verify/verify.h"

namespace tokenpace::gateway {

// Hooks run in this order: what is paused is known first, and those that edit the prompt come
// before those that read it. The cache is last, since it must know every setting that changes an
// answer.
std::span<const config::TechniqueTable> technique_tables() {
  static constexpr auto tables = std::to_array<config::TechniqueTable>({
      {"trial", trial::read_table},
      {"verify", verify::read_table},
      {"store_responses", response_store::read_table},
      {"disaggregate", disaggregation::read_table},
      {"compress", compression::read_table},
      {"prompt_cache", prompt_cache::read_table},
      {"keep_warm", keep_warm::read_table},
      {"complexity", complexity::read_table},
      {"output_limit", output_limit::read_table},
      {"cascade", cascade::read_table},
      {"batch", batch::read_table},
      {"cache", cache::read_table},
  });
  return tables;
}

}  // namespace tokenpace::gateway
