#pragma once
// The simulator's HTTP calls other than the generation of text.

#include <optional>

#include "net/server.h"
#include "sim/job.h"

namespace tokenpace::sim {

// Each fills in a job that has its id and faults, or refuses it.
using OperationReader = std::optional<Refusal> (*)(const net::ReceivedRequest&, const Settings&,
                                                   Job&);

std::optional<Refusal> read_embeddings(const net::ReceivedRequest& request,
                                       const Settings& settings, Job& job);
std::optional<Refusal> read_rerank(const net::ReceivedRequest& request, const Settings& settings,
                                   Job& job);
std::optional<Refusal> read_search(const net::ReceivedRequest& request, const Settings& settings,
                                   Job& job);
std::optional<Refusal> read_transcription(const net::ReceivedRequest& request,
                                          const Settings& settings, Job& job);
std::optional<Refusal> read_speech(const net::ReceivedRequest& request, const Settings& settings,
                                   Job& job);

}  // namespace tokenpace::sim
