PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE runs (
  key INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  source TEXT NOT NULL,
  started_at TEXT NOT NULL,
  tags TEXT NOT NULL
);
INSERT INTO runs VALUES(1,'28db992835','bench','2026-12-25T17:50:19.490131Z','{"gpu":"a"}');
CREATE TABLE results (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  result INTEGER NOT NULL,
  conditions TEXT NOT NULL,
  probes TEXT NOT NULL,
  notes TEXT NOT NULL,
  ending TEXT NOT NULL,
  PRIMARY KEY (run, result)
);
INSERT INTO results VALUES(1,0,'{"target":"sim/fast","model":"sim/fast","region":null,"api":"openai-chat","simulated":true,"concurrency":1,"rate":null,"ramp_ms":0,"threads":1,"input_tokens":500,"output_tokens":3,"reasoning_allowance":0,"cache_mode":"cold","connections":"warm","proxy":null,"insecure":false,"budget":"chat","stop":"fixed","max_requests":3,"max_duration_ms":null,"warmup":0,"timeout_ms":120000,"silence_timeout_ms":null,"seed":1,"provider":null,"reasoning":null,"http":null,"stream":true,"arrivals":null,"input_lengths":null,"output_lengths":null,"cache_share":null,"idle_ms":null,"prompts":null,"prompt_column":null,"prompt_count":null,"trace":null,"speed":null,"window_from_ms":null,"window_to_ms":null,"steps":null,"turns":null,"step_tokens":null,"max_tasks":null,"tool_time_ms":null,"think_time_ms":null,"rpm":null,"tpm":null,"interleaved":false,"series":0,"capacity_role":null,"purpose":null,"stop_on_fail":false,"hosted":false,"engine":null,"quality":null,"input_price":null,"output_price":null}','{"listing_ms":0.029,"streamed_ttft_ms":null,"cold_ttft_ms":null,"warm_ttft_ms":null,"spent_usd":null,"cold_start_ms":null,"metrics_queue_ms":null,"metrics_prefill_ms":null}','[]','limit');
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
INSERT INTO records VALUES(1,0,0,0,0,0,'2026-12-25T17:50:19.736829Z','2026-12-25T17:50:19.736870Z',0,'sim/fast','sim/fast',NULL,'openai-chat','chatcmpl-sim-3','ok',200,NULL,102.7219999999999942,102.7219999999999942,111.11499999999999488,4.196500000000000341,238.29381599999999252,4.9450000000000002842,111.11499999999999488,500,0,3,0,0,3,3,0,NULL,500,3,'miss','reused',0,'1.1',NULL,NULL,NULL,0.016000000000000000333,0.042000000000000002609,2.5720000000000000639,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,'length',NULL,0,NULL,NULL,NULL,NULL);
INSERT INTO records VALUES(1,0,1,1,0,0,'2026-12-25T17:50:19.847986Z','2026-12-25T17:50:19.848216Z',0,'sim/fast','sim/fast',NULL,'openai-chat','chatcmpl-sim-4','ok',200,NULL,120.22599999999999909,120.22599999999999909,128.25999999999999089,4.0170000000000003481,248.94199699999998642,4.0309999999999996944,128.36299999999999954,500,0,3,0,0,3,3,0,NULL,500,3,'miss','reused',0,'1.1',NULL,NULL,NULL,0.016000000000000000333,0.23100000000000001088,0.15900000000000000244,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,'length',NULL,0,NULL,NULL,NULL,NULL);
INSERT INTO records VALUES(1,0,2,2,0,0,'2026-12-25T17:50:19.976579Z','2026-12-25T17:50:19.977906Z',0,'sim/fast','sim/fast',NULL,'openai-chat','chatcmpl-sim-5','ok',200,NULL,110.02400000000000091,110.02400000000000091,117.42499999999999715,3.7000000000000001776,270.27026999999998223,3.766999999999999904,117.47299999999999898,500,0,3,0,0,3,3,0,NULL,500,3,'miss','reused',0,'1.1',NULL,NULL,NULL,0.016000000000000000333,1.3260000000000000675,0.021000000000000001304,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,'length',NULL,0,NULL,NULL,NULL,NULL);
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('runs',3);
COMMIT;
PRAGMA application_id=1953198179;
PRAGMA user_version=1;
