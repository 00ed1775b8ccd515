BEGIN TRANSACTION;
CREATE TABLE alerts (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  id TEXT NOT NULL,
  at TEXT NOT NULL,
  alert TEXT NOT NULL,
  pending INTEGER NOT NULL,
  PRIMARY KEY (run, id)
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
  correct INTEGER, timeline TEXT, gateway_queue_ms REAL, attempts INTEGER, hedged INTEGER, attempt_began_ms REAL, tried TEXT, predicted_ms REAL, predicted_p95_ms REAL, tenant TEXT, priority TEXT, trace_id TEXT, spans TEXT, request_tags TEXT, request_bytes INTEGER, applied TEXT, response_cache TEXT, saved_ms REAL, saved_usd REAL, complexity REAL, prefix_break TEXT, prefill_target TEXT, rank INTEGER,
  UNIQUE (run, result, id)
);
INSERT INTO "records" VALUES(1,0,0,0,0,0,'2026-12-29T18:51:06.721515Z','2026-12-29T18:51:06.721770Z',0,'sim/fast','sim/fast','eu','openai-chat','chatcmpl-sim-3','ok',200,NULL,110.86,110.86,115.255,4.394,227.583068,4.394,115.255,500,0,2,0,0,2,2,0,NULL,500,2,'miss','reused',0,'1.1',NULL,NULL,NULL,0.024,0.255,4.737,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,'length',NULL,0,NULL,NULL,NULL,NULL,'110.9:1 115.3:2',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0);
INSERT INTO "records" VALUES(1,0,1,1,0,0,'2026-12-29T18:51:07.721515Z','2026-12-29T18:51:07.721568Z',0,'sim/fast','sim/fast','us','openai-chat','chatcmpl-sim-3','ok',200,NULL,116.267,116.267,120.327,4.06,246.305419,4.06,120.327,500,0,2,0,0,2,2,0,NULL,500,2,'miss','reused',0,'1.1',NULL,NULL,NULL,0.016,0.053,4.685,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,'length',NULL,0,NULL,NULL,NULL,NULL,'116.3:1 120.3:2',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1);
INSERT INTO "records" VALUES(1,0,2,2,0,0,'2026-12-29T18:51:08.721515Z','2026-12-29T18:51:08.721558Z',0,'sim/fast','sim/fast','eu','openai-chat','chatcmpl-sim-4','ok',200,NULL,116.097,116.097,120.115,4.019,248.818114,4.019,120.115,500,0,2,0,0,2,2,0,NULL,500,2,'miss','reused',0,'1.1',NULL,NULL,NULL,0.004,0.043,3.949,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,'length',NULL,0,NULL,NULL,NULL,NULL,'116.1:1 120.1:2',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0);
CREATE TABLE results (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  result INTEGER NOT NULL,
  conditions TEXT NOT NULL,
  probes TEXT NOT NULL,
  notes TEXT NOT NULL,
  ending TEXT NOT NULL,
  PRIMARY KEY (run, result)
);
INSERT INTO "results" VALUES(1,0,'{"target":"sim/fast","model":"sim/fast","region":null,"api":"openai-chat","simulated":true,"concurrency":null,"rate":1,"ramp_ms":0,"threads":1,"input_tokens":500,"output_tokens":2,"reasoning_allowance":0,"cache_mode":"cold","connections":"warm","proxy":null,"insecure":false,"budget":"chat","stop":"fixed","max_requests":null,"max_duration_ms":60000,"warmup":0,"timeout_ms":120000,"silence_timeout_ms":null,"seed":null,"provider":null,"reasoning":null,"http":null,"stream":true,"arrivals":"constant","input_lengths":null,"output_lengths":null,"cache_share":null,"idle_ms":null,"prompts":null,"prompt_column":null,"prompt_count":null,"trace":null,"speed":null,"window_from_ms":null,"window_to_ms":null,"steps":null,"turns":null,"step_tokens":null,"max_tasks":null,"tool_time_ms":null,"think_time_ms":null,"rpm":null,"tpm":null,"interleaved":false,"series":0,"capacity_role":null,"purpose":null,"stop_on_fail":false,"hosted":false,"engine":null,"quality":null,"input_price":null,"output_price":null,"every_ms":null,"imported":null,"undated":false,"sampled":false,"route":null,"ranks":2}','{"listing_ms":0.01,"streamed_ttft_ms":null,"cold_ttft_ms":null,"warm_ttft_ms":null,"spent_usd":null,"cold_start_ms":null,"metrics_queue_ms":null,"metrics_prefill_ms":null,"reported_duration_ms":null}','[{"code":"rank_lost","message":"Lost rank 1 (vm), with 0 requests open when last heard: nothing was heard from it for 1 s."},{"code":"mixed_regions","message":"These figures pool the regions eu (rank 0), us (rank 1), so one that is slow may be hidden. See each with tokenpace report --by region."}]','partial');
CREATE TABLE runs (
  key INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  source TEXT NOT NULL,
  started_at TEXT NOT NULL,
  tags TEXT NOT NULL
, command TEXT, retention_ms REAL);
INSERT INTO "runs" VALUES(1,'c599c1937d','bench','2026-12-29T18:51:06.121033Z','{}','tokenpace bench sim/fast --budget chat --region eu --output-tokens 2 --rate 1 --arrivals constant --duration 1m --cluster redis://127.0.0.1:35799 --cluster-timeout 1s',NULL);
CREATE TABLE watch_state (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  name TEXT NOT NULL,
  value TEXT NOT NULL,
  PRIMARY KEY (run, name)
);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',4);
COMMIT;
PRAGMA application_id=1953198179;
PRAGMA user_version=5;
