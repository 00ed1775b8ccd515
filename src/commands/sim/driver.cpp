#include "commands/sim/driver.h"

#include <fmt/format.h>

#include "base/value.h"
#include "commands/common/console.h"
#include "net/socket.h"

namespace tokenpace::sim {
namespace {

// What follows the URL in a bench of that API.
std::string bench_words(Api api) {
  if (api == Api::openai_chat) return {};
  if (api == Api::http) return fmt::format("{} --api http --body '{}'", search_path, search_body);
  const bool listens = api == Api::openai_transcriptions || api == Api::openai_realtime;
  return fmt::format(" --api {}{}", name_of(api), listens ? " --audio FILE" : "");
}

}  // namespace

ExitStatus run_sim(SimOptions& options) {
  if (options.settings.freeze >= options.settings.freeze_every)
    throw Error("--freeze must be shorter than --freeze-every.",
                "For a server that never answers, use --fault hang.");
  if (options.settings.speech_speed < 0.001)
    throw Error("--speech-speed must be at least 0.001.",
                "For speech that never comes, use --fault hang.");
  if (options.settings.audio_chunk < 1ms || options.settings.audio_chunk > 1min)
    throw Error("--audio-chunk must be from 1ms to 1m.", "Try 100ms.");
  if (options.certificate && options.key) {
    options.listening.tls = net::server_tls(*options.certificate, *options.key);
  } else if (options.certificate || options.key) {
    throw Error("--tls-cert and --tls-key go together.", "Give both, or neither.");
  }
  net::reserve_descriptors(net::raise_open_file_limit());
  catch_interrupts();
  Endpoint endpoint(options.settings, options.listening);
  print_result(endpoint.url() + "\n");
  print_note(fmt::format("Simulating {}. Ctrl-C stops it. Try: tokenpace bench {}{}\n",
                         options.settings.model, endpoint.url(),
                         bench_words(options.settings.api)));
  while (!interrupted()) endpoint.check(50ms);
  return ExitStatus::interrupted;
}

}  // namespace tokenpace::sim
