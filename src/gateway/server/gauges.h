#pragma once

// The metrics that describe the gateway's current state, as opposed to finished requests.

#include "gateway/proxy/worker.h"
#include "gateway/telemetry/traffic_stats.h"

namespace tokenpace::gateway {

// These do not move with traffic, so any key may see them.
void add_cluster_gauges(results::Metrics& metrics,
                        const telemetry::GatewayStatus::Cluster& cluster);

void add_spend_gauges(results::Metrics& metrics, std::span<const telemetry::KeySpend> spend,
                      telemetry::TenantId viewer);
// These move with every tenant's traffic. Routes and targets that `traffic` has not used are left
// out.
void add_shared_gauges(results::Metrics& metrics, const telemetry::TrafficStats& traffic,
                       const telemetry::GatewayStatus& gateway_status,
                       const ConfigSnapshot& snapshot, const SharedState& shared_state);

}  // namespace tokenpace::gateway
