#include "gateway/proxy/route_technique.h"

namespace tokenpace::gateway {

void run_request_hooks(Worker& worker, RequestContext& context) {
  if (!context.generates()) return;
  ParsedPrompt prompt(context);
  for (const auto& technique : context.route->settings.techniques)
    technique->on_request(worker, context, prompt);
  prompt.prefixes();
}

}  // namespace tokenpace::gateway
