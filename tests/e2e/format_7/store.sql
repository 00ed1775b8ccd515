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
  correct INTEGER, timeline TEXT, gateway_queue_ms REAL, attempts INTEGER, hedged INTEGER, attempt_began_ms REAL, tried TEXT, predicted_ms REAL, predicted_p95_ms REAL, tenant TEXT, priority TEXT, trace_id TEXT, spans TEXT, request_tags TEXT, request_bytes INTEGER, applied TEXT, response_cache TEXT, saved_ms REAL, saved_usd REAL, complexity REAL, prefix_break TEXT, prefill_target TEXT, rank INTEGER, stall_ms REAL, leading_silence_ms REAL, input_audio_ms REAL, output_audio_ms REAL, input_characters INTEGER, batch_size INTEGER, stages TEXT, failed_stage TEXT, tools TEXT, untimed INTEGER, request_id TEXT, effects TEXT, charged_usd REAL, request_hash TEXT, prefix_hashes TEXT, trial TEXT, trial_arm TEXT, trial_group INTEGER, checked TEXT, agreed INTEGER,
  UNIQUE (run, result, id)
);
INSERT INTO "records" VALUES(1,0,0,0,0,0,'2027-01-02T13:07:52.427042Z','2027-01-02T13:07:52.427042Z',0,'sim/fast','sim/fast',NULL,'openai-chat','chatcmpl-sim-1','ok',200,NULL,104.929,104.929,104.929,NULL,NULL,NULL,105.194,45,0,3,0,0,3,1,0,NULL,NULL,NULL,'miss','reused',0,'1.1',NULL,NULL,NULL,0.045,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,'length',NULL,0,0,0,NULL,NULL,NULL,0.0,1,0,0.0,NULL,NULL,NULL,'web','standard',NULL,NULL,NULL,340,NULL,'miss',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'req_d345c312e9635990',NULL,NULL,'ecf1f16f8a43','243:R1Kl_vI2C-egxBC','next@ec8eda6b','candidate',218,NULL,NULL);
INSERT INTO "records" VALUES(1,1,1,0,0,0,'2027-01-02T13:07:52.533419Z','2027-01-02T13:07:52.533419Z',0,'sim/fast','sim/fast',NULL,'openai-chat','chatcmpl-sim-2','ok',200,NULL,101.012,101.012,101.012,NULL,NULL,NULL,101.242,45,32,3,0,0,3,1,0,NULL,NULL,NULL,'miss','reused',0,'1.1',NULL,NULL,NULL,0.007,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,'length',NULL,0,1,0,NULL,NULL,NULL,0.0,1,0,0.0,NULL,NULL,NULL,'web','standard',NULL,NULL,NULL,340,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'req_1416087f0603db1b',NULL,NULL,'2c7cceaa55bb','243:R1Kl_vI2C-egxBC','next@ec8eda6b','baseline',988,NULL,NULL);
INSERT INTO "records" VALUES(1,0,2,1,0,0,'2027-01-02T13:07:52.635912Z','2027-01-02T13:07:52.635912Z',0,'sim/fast','sim/fast',NULL,'openai-chat','chatcmpl-sim-3','ok',200,NULL,102.033,102.033,102.033,NULL,NULL,NULL,102.27,45,32,3,0,0,3,1,0,NULL,NULL,NULL,'miss','reused',0,'1.1',NULL,NULL,NULL,0.012,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,'length',NULL,0,2,0,NULL,NULL,NULL,0.0,1,0,0.0,NULL,NULL,NULL,'web','standard',NULL,NULL,NULL,340,NULL,'miss',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'req_fb79221f74dbea80',NULL,NULL,'2f35accfd78f','243:8bIxS-yeHp0UauN',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "records" VALUES(1,2,3,0,0,0,'2027-01-02T13:07:52.739617Z','2027-01-02T13:07:52.739617Z',NULL,'(cache)','sim/fast',NULL,'openai-chat','chatcmpl-sim-3','ok',200,NULL,0.209,0.209,0.209,NULL,NULL,NULL,0.231,45,NULL,3,0,0,3,NULL,0,NULL,NULL,NULL,'unknown',NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,'length',NULL,0,3,0,NULL,NULL,NULL,0.0,0,0,NULL,NULL,NULL,NULL,'web','standard',NULL,NULL,NULL,340,'exact_cache','hit',101.824,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'req_72bbb61afc4e3bc8',NULL,NULL,'2f35accfd78f','243:8bIxS-yeHp0UauN',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "records" VALUES(1,3,4,0,0,0,'2027-01-02T13:07:52.740441Z','2027-01-02T13:07:52.740441Z',0,'sim/fast','sim/fast',NULL,'openai-chat','chatcmpl-sim-4','ok',200,NULL,104.566,104.566,104.566,NULL,NULL,NULL,104.722,45,32,3,0,0,3,1,0,NULL,NULL,NULL,'miss','reused',0,'1.1',NULL,NULL,NULL,0.045,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,'length',NULL,0,4,0,NULL,NULL,NULL,0.0,1,0,0.0,NULL,102.033,NULL,'web','standard',NULL,NULL,NULL,343,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'req_12d2f314959260d0',NULL,NULL,'11f35c777c34','243:-2Y0OB9SVLvSloZ',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "records" VALUES(1,4,5,0,0,0,'2027-01-02T13:07:52.845211Z','2027-01-02T13:07:52.845211Z',0,'sim/mid','sim/mid',NULL,'openai-chat','chatcmpl-sim-1','ok',200,NULL,221.915,221.915,221.915,NULL,NULL,NULL,222.011,45,0,3,0,0,3,1,0,NULL,NULL,NULL,'miss','reused',0,'1.1',NULL,NULL,NULL,0.008,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,'length',NULL,0,5,0,NULL,NULL,NULL,0.0,1,0,0.0,NULL,NULL,NULL,'web','batch',NULL,NULL,NULL,343,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'req_12d2f314959260d0',NULL,NULL,'11f35c777c34','243:-2Y0OB9SVLvSloZ',NULL,NULL,NULL,'sim/fast',1);
CREATE TABLE results (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  result INTEGER NOT NULL,
  conditions TEXT NOT NULL,
  probes TEXT NOT NULL,
  notes TEXT NOT NULL,
  ending TEXT NOT NULL,
  PRIMARY KEY (run, result)
);
INSERT INTO "results" VALUES(1,0,'{"target":"sim/fast","model":"sim/fast","region":null,"api":"openai-chat","simulated":true,"concurrency":null,"rate":null,"ramp_ms":0,"threads":1,"input_tokens":null,"output_tokens":null,"reasoning_allowance":0,"cache_mode":"natural","connections":"warm","proxy":null,"insecure":false,"budget":null,"stop":"fixed","max_requests":null,"max_duration_ms":null,"warmup":0,"timeout_ms":0,"silence_timeout_ms":null,"seed":null,"provider":null,"reasoning":null,"http":null,"stream":false,"arrivals":null,"input_lengths":null,"output_lengths":null,"cache_share":null,"idle_ms":null,"prompts":null,"prompt_column":null,"prompt_count":null,"trace":null,"speed":null,"window_from_ms":null,"window_to_ms":null,"steps":null,"turns":null,"step_tokens":null,"tool_messages":false,"max_tasks":null,"tool_time_ms":null,"think_time_ms":null,"rpm":null,"tpm":null,"interleaved":false,"series":0,"capacity_role":null,"purpose":null,"stop_on_fail":false,"hosted":false,"engine":null,"quality":null,"input_price":null,"output_price":null,"every_ms":null,"imported":null,"undated":false,"sampled":false,"route":"next","ranks":null,"scheduled":false,"min_period_ms":null,"stages":null,"audio":null,"voice":null,"turn_detection":null,"turn_silence_ms":null,"batch_size":null,"images":null,"image_size":null,"speaks":false,"default_cap":false}','{"listing_ms":null,"streamed_ttft_ms":null,"cold_ttft_ms":null,"warm_ttft_ms":null,"spent_usd":null,"cold_start_ms":null,"metrics_queue_ms":null,"metrics_prefill_ms":null,"reported_duration_ms":null}','[]','limit');
INSERT INTO "results" VALUES(1,1,'{"target":"sim/fast","model":"sim/fast","region":null,"api":"openai-chat","simulated":true,"concurrency":null,"rate":null,"ramp_ms":0,"threads":1,"input_tokens":null,"output_tokens":null,"reasoning_allowance":0,"cache_mode":"natural","connections":"warm","proxy":null,"insecure":false,"budget":null,"stop":"fixed","max_requests":null,"max_duration_ms":null,"warmup":0,"timeout_ms":0,"silence_timeout_ms":null,"seed":null,"provider":null,"reasoning":null,"http":null,"stream":false,"arrivals":null,"input_lengths":null,"output_lengths":null,"cache_share":null,"idle_ms":null,"prompts":null,"prompt_column":null,"prompt_count":null,"trace":null,"speed":null,"window_from_ms":null,"window_to_ms":null,"steps":null,"turns":null,"step_tokens":null,"tool_messages":false,"max_tasks":null,"tool_time_ms":null,"think_time_ms":null,"rpm":null,"tpm":null,"interleaved":false,"series":0,"capacity_role":null,"purpose":null,"stop_on_fail":false,"hosted":false,"engine":null,"quality":null,"input_price":null,"output_price":null,"every_ms":null,"imported":null,"undated":false,"sampled":false,"route":"chat","ranks":null,"scheduled":false,"min_period_ms":null,"stages":null,"audio":null,"voice":null,"turn_detection":null,"turn_silence_ms":null,"batch_size":null,"images":null,"image_size":null,"speaks":false,"default_cap":false}','{"listing_ms":null,"streamed_ttft_ms":null,"cold_ttft_ms":null,"warm_ttft_ms":null,"spent_usd":null,"cold_start_ms":null,"metrics_queue_ms":null,"metrics_prefill_ms":null,"reported_duration_ms":null}','[]','limit');
INSERT INTO "results" VALUES(1,2,'{"target":"(cache)","model":null,"region":null,"api":"openai-chat","simulated":true,"concurrency":null,"rate":null,"ramp_ms":0,"threads":1,"input_tokens":null,"output_tokens":null,"reasoning_allowance":0,"cache_mode":"natural","connections":"warm","proxy":null,"insecure":false,"budget":null,"stop":"fixed","max_requests":null,"max_duration_ms":null,"warmup":0,"timeout_ms":0,"silence_timeout_ms":null,"seed":null,"provider":null,"reasoning":null,"http":null,"stream":false,"arrivals":null,"input_lengths":null,"output_lengths":null,"cache_share":null,"idle_ms":null,"prompts":null,"prompt_column":null,"prompt_count":null,"trace":null,"speed":null,"window_from_ms":null,"window_to_ms":null,"steps":null,"turns":null,"step_tokens":null,"tool_messages":false,"max_tasks":null,"tool_time_ms":null,"think_time_ms":null,"rpm":null,"tpm":null,"interleaved":false,"series":0,"capacity_role":null,"purpose":null,"stop_on_fail":false,"hosted":false,"engine":null,"quality":null,"input_price":null,"output_price":null,"every_ms":null,"imported":null,"undated":false,"sampled":false,"route":"next","ranks":null,"scheduled":false,"min_period_ms":null,"stages":null,"audio":null,"voice":null,"turn_detection":null,"turn_silence_ms":null,"batch_size":null,"images":null,"image_size":null,"speaks":false,"default_cap":false}','{"listing_ms":null,"streamed_ttft_ms":null,"cold_ttft_ms":null,"warm_ttft_ms":null,"spent_usd":null,"cold_start_ms":null,"metrics_queue_ms":null,"metrics_prefill_ms":null,"reported_duration_ms":null}','[]','limit');
INSERT INTO "results" VALUES(1,3,'{"target":"sim/fast","model":"sim/fast","region":null,"api":"openai-chat","simulated":true,"concurrency":null,"rate":null,"ramp_ms":0,"threads":1,"input_tokens":null,"output_tokens":null,"reasoning_allowance":0,"cache_mode":"natural","connections":"warm","proxy":null,"insecure":false,"budget":null,"stop":"fixed","max_requests":null,"max_duration_ms":null,"warmup":0,"timeout_ms":0,"silence_timeout_ms":null,"seed":null,"provider":null,"reasoning":null,"http":null,"stream":false,"arrivals":null,"input_lengths":null,"output_lengths":null,"cache_share":null,"idle_ms":null,"prompts":null,"prompt_column":null,"prompt_count":null,"trace":null,"speed":null,"window_from_ms":null,"window_to_ms":null,"steps":null,"turns":null,"step_tokens":null,"tool_messages":false,"max_tasks":null,"tool_time_ms":null,"think_time_ms":null,"rpm":null,"tpm":null,"interleaved":false,"series":0,"capacity_role":null,"purpose":null,"stop_on_fail":false,"hosted":false,"engine":null,"quality":null,"input_price":null,"output_price":null,"every_ms":null,"imported":null,"undated":false,"sampled":false,"route":"checked","ranks":null,"scheduled":false,"min_period_ms":null,"stages":null,"audio":null,"voice":null,"turn_detection":null,"turn_silence_ms":null,"batch_size":null,"images":null,"image_size":null,"speaks":false,"default_cap":false}','{"listing_ms":null,"streamed_ttft_ms":null,"cold_ttft_ms":null,"warm_ttft_ms":null,"spent_usd":null,"cold_start_ms":null,"metrics_queue_ms":null,"metrics_prefill_ms":null,"reported_duration_ms":null}','[]','limit');
INSERT INTO "results" VALUES(1,4,'{"target":"sim/mid","model":"sim/mid","region":null,"api":"openai-chat","simulated":true,"concurrency":null,"rate":null,"ramp_ms":0,"threads":1,"input_tokens":null,"output_tokens":null,"reasoning_allowance":0,"cache_mode":"natural","connections":"warm","proxy":null,"insecure":false,"budget":null,"stop":"fixed","max_requests":null,"max_duration_ms":null,"warmup":0,"timeout_ms":0,"silence_timeout_ms":null,"seed":null,"provider":null,"reasoning":null,"http":null,"stream":false,"arrivals":null,"input_lengths":null,"output_lengths":null,"cache_share":null,"idle_ms":null,"prompts":null,"prompt_column":null,"prompt_count":null,"trace":null,"speed":null,"window_from_ms":null,"window_to_ms":null,"steps":null,"turns":null,"step_tokens":null,"tool_messages":false,"max_tasks":null,"tool_time_ms":null,"think_time_ms":null,"rpm":null,"tpm":null,"interleaved":false,"series":0,"capacity_role":null,"purpose":null,"stop_on_fail":false,"hosted":false,"engine":null,"quality":null,"input_price":null,"output_price":null,"every_ms":null,"imported":null,"undated":false,"sampled":false,"route":"checked (verification)","ranks":null,"scheduled":false,"min_period_ms":null,"stages":null,"audio":null,"voice":null,"turn_detection":null,"turn_silence_ms":null,"batch_size":null,"images":null,"image_size":null,"speaks":false,"default_cap":false}','{"listing_ms":null,"streamed_ttft_ms":null,"cold_ttft_ms":null,"warm_ttft_ms":null,"spent_usd":null,"cold_start_ms":null,"metrics_queue_ms":null,"metrics_prefill_ms":null,"reported_duration_ms":null}','[]','limit');
CREATE TABLE runs (
  key INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  source TEXT NOT NULL,
  started_at TEXT NOT NULL,
  tags TEXT NOT NULL
, command TEXT, retention_ms REAL);
INSERT INTO "runs" VALUES(1,'d3c75a8a44','serve','2027-01-02T13:07:52.382023Z','{}','tokenpace serve --listen 127.0.0.1:0',604800000.0);
CREATE TABLE segment_ids (
  segment INTEGER NOT NULL REFERENCES segments ON DELETE CASCADE,
  list INTEGER NOT NULL,
  entries BLOB NOT NULL,
  PRIMARY KEY (segment, list)
);
CREATE TABLE segments (
  key INTEGER PRIMARY KEY AUTOINCREMENT,
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  number INTEGER NOT NULL, format INTEGER NOT NULL,
  records INTEGER NOT NULL, first_id INTEGER NOT NULL, runs_last_id INTEGER NOT NULL,
  first_second INTEGER NOT NULL, last_second INTEGER NOT NULL,
  data BLOB NOT NULL, tags BLOB NOT NULL,
  UNIQUE (run, number, format)
);
CREATE TABLE watch_state (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  name TEXT NOT NULL,
  value TEXT NOT NULL,
  PRIMARY KEY (run, name)
);
INSERT INTO "watch_state" VALUES(1,'trial next@ec8eda6b','{"to_adopt":"[routes.\"chat\"]\ncache = {}\ntargets = [\"sim/fast\"]","tolerance":0.05,"stopped":null}');
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',11);
COMMIT;
PRAGMA application_id=1953198179;
PRAGMA user_version=7;
