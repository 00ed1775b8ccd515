#pragma once

#include <optional>
#include <string>
#include <string_view>

// The little that the gateway reads or changes in a reply that is passed through.
namespace tokenpace::gateway {

std::optional<double> tokens_reported_in(std::string_view tail);  // in and out

// Anthropic's SDKs fetch a batch's results from the URL in it. Were that the provider's, they would
// send it the gateway's key. They take a bare path to be the gateway's.
void make_results_urls_relative(std::string& json);

}  // namespace tokenpace::gateway
