BEGIN TRANSACTION;
CREATE TABLE files (id TEXT PRIMARY KEY, owner TEXT NOT NULL, name TEXT, purpose TEXT, bytes INTEGER,
  created_at INTEGER, expires_at INTEGER);
INSERT INTO "files" VALUES('file-tp850b4a598aa822d88ffe450a','client 8254c329a92850f6d539dd376f4816ee2764517da5e0235514af433164480d7a','in.jsonl','batch',284,1798512405,NULL);
INSERT INTO "files" VALUES('file-tp81ed5eaf63896fb6e9572385','client 8254c329a92850f6d539dd376f4816ee2764517da5e0235514af433164480d7a','batch_tp5a351c0c8b687b82226ca1b4_output.jsonl','batch_output',706,1798512405,NULL);
INSERT INTO "files" VALUES('file-tp7cb73da3eacba984504c5481','client 8254c329a92850f6d539dd376f4816ee2764517da5e0235514af433164480d7a','in.jsonl','batch',568,1798512406,NULL);
CREATE TABLE jobs (id TEXT PRIMARY KEY, owner TEXT NOT NULL, input_file TEXT, endpoint TEXT, route TEXT,
  via_provider INTEGER, stage TEXT, created_at INTEGER, total INTEGER, completed INTEGER, failed INTEGER,
  cancelling_at INTEGER, ended_at INTEGER, outputs_kept_s INTEGER, metadata TEXT, errors TEXT,
  output_file TEXT, error_file TEXT, target TEXT, remote_file TEXT, remote_job TEXT);
INSERT INTO "jobs" VALUES('batch_tp5a351c0c8b687b82226ca1b4','client 8254c329a92850f6d539dd376f4816ee2764517da5e0235514af433164480d7a','file-tp850b4a598aa822d88ffe450a','/v1/chat/completions','m',0,'completed',1798512405,2,2,0,NULL,1798512405,NULL,'{"for":"tests"}',NULL,'file-tp81ed5eaf63896fb6e9572385',NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES('batch_tpf14940b9c3f058b5dd5af541','client 8254c329a92850f6d539dd376f4816ee2764517da5e0235514af433164480d7a','file-tp7cb73da3eacba984504c5481','/v1/chat/completions','m',0,'in_progress',1798512406,4,2,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE lines (file TEXT NOT NULL, place INTEGER NOT NULL, failed INTEGER, text TEXT NOT NULL,
  PRIMARY KEY (file, place));
INSERT INTO "lines" VALUES('file-tp850b4a598aa822d88ffe450a',1,NULL,'{"custom_id": "r0", "method": "POST", "url": "/v1/chat/completions", "body": {"model": "m", "messages": [{"role": "user", "content": "q0"}]}}
');
INSERT INTO "lines" VALUES('file-tp850b4a598aa822d88ffe450a',2,NULL,'{"custom_id": "r1", "method": "POST", "url": "/v1/chat/completions", "body": {"model": "m", "messages": [{"role": "user", "content": "q1"}]}}
');
INSERT INTO "lines" VALUES('file-tp81ed5eaf63896fb6e9572385',1,0,'{"id":"batch_req_01d2227eeea6deb321df912a","custom_id":"r0","response":{"status_code":200,"request_id":"req_756e1910690c530232b87768","body":{"id": "c1", "choices": [{"index": 0, "message": {"role": "assistant", "content": "q0"}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1010}}},"error":null}
');
INSERT INTO "lines" VALUES('file-tp81ed5eaf63896fb6e9572385',2,0,'{"id":"batch_req_594bafcc78b3e52371c52b25","custom_id":"r1","response":{"status_code":200,"request_id":"req_a246dd155040d5600a3dbddd","body":{"id": "c1", "choices": [{"index": 0, "message": {"role": "assistant", "content": "q1"}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1010}}},"error":null}
');
INSERT INTO "lines" VALUES('file-tp7cb73da3eacba984504c5481',1,NULL,'{"custom_id": "r0", "method": "POST", "url": "/v1/chat/completions", "body": {"model": "m", "messages": [{"role": "user", "content": "q0"}]}}
');
INSERT INTO "lines" VALUES('file-tp7cb73da3eacba984504c5481',2,NULL,'{"custom_id": "r1", "method": "POST", "url": "/v1/chat/completions", "body": {"model": "m", "messages": [{"role": "user", "content": "q1"}]}}
');
INSERT INTO "lines" VALUES('file-tp7cb73da3eacba984504c5481',3,NULL,'{"custom_id": "r2", "method": "POST", "url": "/v1/chat/completions", "body": {"model": "m", "messages": [{"role": "user", "content": "q2"}]}}
');
INSERT INTO "lines" VALUES('file-tp7cb73da3eacba984504c5481',4,NULL,'{"custom_id": "r3", "method": "POST", "url": "/v1/chat/completions", "body": {"model": "m", "messages": [{"role": "user", "content": "q3"}]}}
');
INSERT INTO "lines" VALUES('batch_tpf14940b9c3f058b5dd5af541',1,0,'{"id":"batch_req_8973899a8861bf3b3c469c4a","custom_id":"r0","response":{"status_code":200,"request_id":"req_2cc94503f83f3933dd42d662","body":{"id": "c1", "choices": [{"index": 0, "message": {"role": "assistant", "content": "q0"}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1010}}},"error":null}
');
INSERT INTO "lines" VALUES('batch_tpf14940b9c3f058b5dd5af541',2,0,'{"id":"batch_req_4412c08c6ec4180bbe2ff702","custom_id":"r1","response":{"status_code":200,"request_id":"req_a6affa37c94d91748efbf7aa","body":{"id": "c1", "choices": [{"index": 0, "message": {"role": "assistant", "content": "q1"}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1010}}},"error":null}
');
CREATE INDEX open_jobs ON jobs (ended_at);
COMMIT;
PRAGMA user_version = 1;
