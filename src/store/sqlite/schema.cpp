#include "store/sqlite/schema.h"

#include <fmt/format.h>

#include <array>

#include "base/error.h"
#include "store/sqlite/network_disk.h"

namespace tokenpace::sqlite {
namespace {

constexpr std::int64_t application_id = 0x746B7063;  // "tkpc"

// Step N takes a database from version N to N + 1. A released step never changes.
constexpr std::array steps{R"sql(
CREATE TABLE runs (
  key INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  source TEXT NOT NULL,
  started_at TEXT NOT NULL,
  tags TEXT NOT NULL
);
CREATE TABLE results (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  result INTEGER NOT NULL,
  conditions TEXT NOT NULL,
  probes TEXT NOT NULL,
  notes TEXT NOT NULL,
  ending TEXT NOT NULL,
  PRIMARY KEY (run, result)
);
CREATE TABLE records (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  result INTEGER NOT NULL, id INTEGER NOT NULL, position INTEGER NOT NULL, round INTEGER NOT NULL,
  warmup INTEGER NOT NULL,
  scheduled_at TEXT NOT NULL, started_at TEXT NOT NULL, in_flight INTEGER,
  target TEXT NOT NULL, model TEXT, region TEXT, api TEXT NOT NULL, response_id TEXT,
  status TEXT NOT NULL, http_status INTEGER, error TEXT,
  ttft_ms REAL, ttfo_ms REAL, total_ms REAL, tpot_ms REAL, tps REAL, max_gap_ms REAL,
  duration_ms REAL,
  input_tokens INTEGER, cached_tokens INTEGER, output_tokens INTEGER, reasoning_tokens INTEGER,
  tokens_estimated INTEGER NOT NULL, streamed_tokens INTEGER, deliveries INTEGER,
  malformed_events INTEGER, cache_write_tokens INTEGER,
  asked_input_tokens INTEGER, asked_output_tokens INTEGER,
  cache TEXT NOT NULL, connection TEXT, redialed INTEGER, http_version TEXT,
  dns_ms REAL, connect_ms REAL, tls_ms REAL, rtt_ms REAL, send_lag_ms REAL, read_lag_ms REAL,
  cap_wait_ms REAL, paced_ms REAL, quota TEXT,
  server_queue_ms REAL, server_prefill_ms REAL, server_load_ms REAL, server_decode_ms REAL,
  timing_uncertain INTEGER NOT NULL, cost_usd REAL, finish_reason TEXT,
  prompt INTEGER, repeated INTEGER NOT NULL, task INTEGER, step INTEGER, task_ms REAL,
  correct INTEGER,
  UNIQUE (run, result, id)
);
)sql",
                           R"sql(
ALTER TABLE runs ADD COLUMN command TEXT;
ALTER TABLE records ADD COLUMN timeline TEXT;
CREATE TABLE watch_state (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  name TEXT NOT NULL,
  value TEXT NOT NULL,
  PRIMARY KEY (run, name)
);
CREATE TABLE alerts (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  id TEXT NOT NULL,
  at TEXT NOT NULL,
  alert TEXT NOT NULL,
  pending INTEGER NOT NULL,
  PRIMARY KEY (run, id)
);
)sql",
                           R"sql(
ALTER TABLE records ADD COLUMN gateway_queue_ms REAL;
ALTER TABLE records ADD COLUMN attempts INTEGER;
ALTER TABLE records ADD COLUMN hedged INTEGER;
ALTER TABLE records ADD COLUMN attempt_began_ms REAL;
ALTER TABLE records ADD COLUMN tried TEXT;
ALTER TABLE records ADD COLUMN predicted_ms REAL;
ALTER TABLE records ADD COLUMN predicted_p95_ms REAL;
ALTER TABLE records ADD COLUMN tenant TEXT;
ALTER TABLE records ADD COLUMN priority TEXT;
ALTER TABLE records ADD COLUMN trace_id TEXT;
ALTER TABLE records ADD COLUMN spans TEXT;
ALTER TABLE records ADD COLUMN request_tags TEXT;
ALTER TABLE records ADD COLUMN request_bytes INTEGER;
ALTER TABLE runs ADD COLUMN retention_ms REAL;
)sql",
                           R"sql(
ALTER TABLE records ADD COLUMN applied TEXT;
ALTER TABLE records ADD COLUMN response_cache TEXT;
ALTER TABLE records ADD COLUMN saved_ms REAL;
ALTER TABLE records ADD COLUMN saved_usd REAL;
ALTER TABLE records ADD COLUMN complexity REAL;
ALTER TABLE records ADD COLUMN prefix_break TEXT;
ALTER TABLE records ADD COLUMN prefill_target TEXT;
)sql", "ALTER TABLE records ADD COLUMN rank INTEGER;",
                           R"sql(
ALTER TABLE records ADD COLUMN stall_ms REAL;
ALTER TABLE records ADD COLUMN leading_silence_ms REAL;
ALTER TABLE records ADD COLUMN input_audio_ms REAL;
ALTER TABLE records ADD COLUMN output_audio_ms REAL;
ALTER TABLE records ADD COLUMN input_characters INTEGER;
ALTER TABLE records ADD COLUMN batch_size INTEGER;
ALTER TABLE records ADD COLUMN stages TEXT;
ALTER TABLE records ADD COLUMN failed_stage TEXT;
ALTER TABLE records ADD COLUMN tools TEXT;
ALTER TABLE records ADD COLUMN untimed INTEGER;
ALTER TABLE records ADD COLUMN request_id TEXT;
)sql",
                           R"sql(
ALTER TABLE records ADD COLUMN effects TEXT;
ALTER TABLE records ADD COLUMN charged_usd REAL;
ALTER TABLE records ADD COLUMN request_hash TEXT;
ALTER TABLE records ADD COLUMN prefix_hashes TEXT;
ALTER TABLE records ADD COLUMN trial TEXT;
ALTER TABLE records ADD COLUMN trial_arm TEXT;
ALTER TABLE records ADD COLUMN trial_group INTEGER;
ALTER TABLE records ADD COLUMN checked TEXT;
ALTER TABLE records ADD COLUMN agreed INTEGER;
CREATE TABLE segments (
  key INTEGER PRIMARY KEY AUTOINCREMENT,
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  number INTEGER NOT NULL, format INTEGER NOT NULL,
  records INTEGER NOT NULL, first_id INTEGER NOT NULL, runs_last_id INTEGER NOT NULL,
  first_second INTEGER NOT NULL, last_second INTEGER NOT NULL,
  data BLOB NOT NULL, tags BLOB NOT NULL,
  UNIQUE (run, number, format)
);
CREATE TABLE segment_ids (
  segment INTEGER NOT NULL REFERENCES segments ON DELETE CASCADE,
  list INTEGER NOT NULL,
  entries BLOB NOT NULL,
  PRIMARY KEY (segment, list)
);
)sql"};
constexpr auto present_version = static_cast<std::int64_t>(steps.size());

std::int64_t checked_version(const Connection& connection) {
  // One statement, so that all three come from one moment while another process sets it up.
  Statement state(connection,
                  "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
                  " FROM pragma_application_id, pragma_user_version");
  state.step();
  const std::int64_t version = state.integer(1);
  const bool blank = state.integer(0) == 0 && version == 0 && state.integer(2) == 0;
  if (!blank && (state.integer(0) != application_id || version < 1)) {
    throw Error(fmt::format("{} is another program's database.", connection.path()),
                "It was left as it is. Name another file with --db.");
  }
  if (version > present_version) {
    throw Error(fmt::format("{} has format {}, and this tokenpace reads up to format {}.",
                            connection.path(), version, present_version),
                "It was left as it is. Use a newer tokenpace, or name another file with --db.");
  }
  return version;
}

}  // namespace

bool needs_migration(const Connection& connection) {
  return checked_version(connection) != present_version;
}

void prepare_schema(const Connection& connection) {
  connection.run_script("PRAGMA foreign_keys=ON; PRAGMA synchronous=NORMAL");
  const bool outdated = needs_migration(connection);
  // A store may have been made elsewhere, or by a release that always used the log.
  const bool remote = is_on_network(connection.path());
  if (outdated || (remote && !connection.read_only())) connection.choose_journal(remote);
  if (!outdated) return;
  connection.write([&] {
    for (auto version = checked_version(connection); version < present_version; ++version) {
      connection.run_script(steps.at(version));
    }
    connection.run(fmt::format("PRAGMA application_id={}", application_id));
    connection.run(fmt::format("PRAGMA user_version={}", present_version));
  });
}

void prepare_side_file(const Connection& connection, std::int64_t version, const char* tables) {
  if (connection.number("PRAGMA user_version") > version)
    throw Error(connection.path() + " was written by a newer tokenpace.",
                "Upgrade, or choose another place with --db.");
  connection.choose_journal(is_on_network(connection.path()));
  connection.write([&] {
    if (connection.number("PRAGMA user_version") != 0) return;
    connection.run_script(tables);
    connection.run(fmt::format("PRAGMA user_version={}", version));
  });
}

}  // namespace tokenpace::sqlite
