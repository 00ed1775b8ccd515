#include "commands/sim/driver.h"

#include <fmt/format.h>

#include "commands/common/console.h"
#include "net/socket.h"

namespace tokenpace::sim {

ExitStatus run_sim(SimOptions& options) {
  if (options.settings.freeze >= options.settings.freeze_every)
    throw Error("--freeze must be shorter than --freeze-every.",
                "For a server that never answers, use --fault hang.");
  if (options.certificate && options.key) {
    options.listening.tls = net::server_tls(*options.certificate, *options.key);
  } else if (options.certificate || options.key) {
    throw Error("--tls-cert and --tls-key go together.", "Give both, or neither.");
  }
  net::reserve_descriptors(net::raise_open_file_limit());
  catch_interrupts();
  Endpoint endpoint(options.settings, options.listening);
  print_result(endpoint.url() + "\n");
  print_note(fmt::format("Simulating {}. Ctrl-C stops it. Try: tokenpace bench {}\n",
                         options.settings.model, endpoint.url()));
  while (!interrupted()) endpoint.check(50ms);
  return ExitStatus::interrupted;
}

}  // namespace tokenpace::sim
