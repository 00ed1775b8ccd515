#pragma once

// The little that the gateway reads or changes in a reply that is passed through.

#include <optional>
#include <string>
#include <string_view>

namespace tokenpace::gateway {

std::optional<double> tokens_reported_in(std::string_view tail);  // in and out

// Anthropic's SDKs fetch a batch's results from the URL in the reply. If that were the provider's,
// they would send it the gateway's key. They resolve a bare path against the gateway.
void make_results_urls_relative(std::string& json);

}  // namespace tokenpace::gateway
