"""bench from several processes, through a real Redis."""

import collections
import json
import os
import shutil
import signal
import subprocess
import time
from datetime import datetime

import pytest
from gateways import closing, saying, until

from scripts.harness import BINARY, json_lines, self_signed, simulator
from scripts.redis_server import Redis

SMALL = "--input-tokens 40 --output-tokens 3"


def start_rank(tokenpace, rank, count, words, env=None):
    own = {"TOKENPACE_RANK": str(rank), "TOKENPACE_RANKS": str(count), **(env or {})}
    store = f"--db rank-{rank}.db" if rank else ""
    return tokenpace.start(f"bench {words} --json {store}", env=own)


def start(tokenpace, count, words, own=None, env=None):
    return [
        start_rank(tokenpace, rank, count, f"{words} {(own or {}).get(rank, '')}", env)
        for rank in range(count)
    ]


def run(tokenpace, count, words, status=0, **more):
    leader, *others = start(tokenpace, count, words, **more)
    done = tokenpace.finish(leader, status)
    assert [tokenpace.finish(other, 0).out for other in others] == [""] * len(others)
    return done


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def warning(done, code):
    return next(each["message"] for each in done.result["warnings"] if each["code"] == code)


def test_under_mpirun_every_request_is_one_record_of_one_result(tokenpace, redis, required):
    mpirun = [required(shutil.which("mpirun"), "mpirun"), "--allow-run-as-root", "--oversubscribe"]
    log = tokenpace.folder / "sent.jsonl"
    env = tokenpace.env | {"PATH": os.environ["PATH"]}
    with simulator("--base-delay", "20ms", "--send-log", log) as url:
        words = f"bench {url} {SMALL} --rate 100 --arrivals constant --requests 200 --warmup 7"
        rank = [BINARY, *words.split(), "--json", "--cluster", redis.url, "--region"]
        command = [*mpirun, "-n", "2", *rank, "eu", ":", "-n", "1", *rank, "us"]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    (result,) = json.loads(done.stdout)["results"]
    assert (result["requests"], result["failed"], result["partial"]) == (200, 0, False)
    assert (result["conditions"]["ranks"], result["conditions"]["region"]) == (3, None)
    assert "eu (ranks 0 and 1), us (rank 2)" in done.stderr

    records = tokenpace.records()
    served = [each["id"] for each in json_lines(log) if len(each["tokens_ns"]) == 3]
    assert sorted(record["response_id"] for record in records) == sorted(served)
    assert sorted(record["position"] for record in records) == list(range(207))
    records.sort(key=lambda record: record["scheduled_at"])
    assert [record["warmup"] for record in records] == [True] * 7 + [False] * 200
    assert [record["region"] for record in records] == ["eu", "eu", "us"] * 69
    first = seconds(records[0]["scheduled_at"])
    due = [seconds(record["scheduled_at"]) - first for record in records]
    assert due == pytest.approx([i / 100 for i in range(207)], abs=1e-4)

    stored = tokenpace("report last --json").result
    assert stored["ttft_ms"] == result["ttft_ms"]
    assert result["ttft_ms"]["max"] == max(r["ttft_ms"] for r in records if not r["warmup"])
    by_region = tokenpace("report last --by region --json").json["results"]
    assert [each["requests"] for each in by_region] == [133, 67]


def test_ranks_send_the_arrivals_that_one_process_would(tokenpace, redis, fast):
    def schedule():
        times = sorted(seconds(record["scheduled_at"]) for record in tokenpace.records())
        return [each - times[0] for each in times]

    words = f"{fast} {SMALL} --rate 200 --arrivals gamma:0.5 --seed 3 --requests 100"
    tokenpace(f"bench {words}")
    alone = schedule()
    run(tokenpace, 3, f"{words} --cluster {redis.url}")
    assert schedule() == pytest.approx(alone, abs=1e-4)


def test_each_prompt_of_a_file_goes_once_across_a_sweep(tokenpace, redis, fast):
    (tokenpace.folder / "p.txt").write_text("".join(f"Question {i}\n" for i in range(60)))
    words = f"{fast} --prompts p.txt --output-tokens 3 --concurrency 1,3 --requests 30"
    results = run(tokenpace, 2, f"{words} --cluster {redis.url}").json["results"]
    records = tokenpace.records()
    assert sorted(record["prompt"] for record in records) == list(range(60))
    sent = collections.Counter((record["result"], record["rank"]) for record in records)
    assert sent == {(0, 0): 30, (1, 0): 20, (1, 1): 10}
    assert "idle_ranks" in [each["code"] for each in results[0]["warnings"]]


def test_a_trace_is_dealt_out_row_by_row(tokenpace, redis, fast):
    rows = [{"timestamp": 10 * i, "input_length": 40 + i, "output_length": 2} for i in range(21)]
    (tokenpace.folder / "t.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    run(tokenpace, 2, f"{fast} --trace t.jsonl --cluster {redis.url}")
    sent = sorted((r["asked_input_tokens"], r["rank"]) for r in tokenpace.records())
    assert sent == [(40 + i, i % 2) for i in range(21)]


def test_tasks_stay_whole_where_targets_take_turns(tokenpace, redis, fast):
    words = f"{fast} sim/fast {SMALL} --steps 3 --tasks 9 --concurrency 2 --cluster {redis.url}"
    results = run(tokenpace, 2, words).json["results"]
    assert [(each["requests"], each["task_ms"]["n"]) for each in results] == [(27, 9)] * 2
    tasks = collections.defaultdict(list)
    for record in tokenpace.records():
        tasks[record["task"]].append((record["step"], record["rank"], record["id"]))
    for task, steps in tasks.items():
        assert sorted(steps)[0][2] == task
        assert sorted(step[:2] for step in steps) == [(i, steps[0][1]) for i in range(3)]


def test_a_verdict_stops_every_rank_and_is_rank_0s_exit_status(tokenpace, redis, quick):
    words = f"{quick} {SMALL} --concurrency 4 --budget ttft=20ms --cluster {redis.url}"
    done = run(tokenpace, 2, words, status=1)
    assert (done.json["verdict"], done.result["ending"]) == ("fail", "decided")


def test_max_cost_is_for_all_ranks_together(tokenpace, redis, fast):
    words = f"{fast} {SMALL} --concurrency 3 --requests 1000 --price input=100,output=100"
    done = run(tokenpace, 3, f"{words} --max-cost 0.5 --cluster {redis.url}")
    assert done.result["ending"] == "max_cost"
    assert 0 < done.result["cost_usd"] <= 0.5


def start_a_long_run(tokenpace, url, redis, timeout="3s"):
    words = f"{url} {SMALL} --rate 60 --duration 10m --budget ttft=60s --cluster {redis.url}"
    ranks = start(tokenpace, 3, f"{words} --cluster-timeout {timeout}")
    tokenpace.wait_for_records(90)
    return ranks


def test_a_killed_rank_is_named_and_the_result_is_partial(tokenpace, redis, quick):
    leader, survivor, victim = start_a_long_run(tokenpace, quick, redis)
    victim.kill()
    done = tokenpace.finish(leader, 3)
    tokenpace.finish(survivor, 0)
    assert (done.result["partial"], done.json["verdict"]) == (True, "undecided")
    assert warning(done, "rank_lost").startswith("Lost rank 2 (")
    assert {record["rank"] for record in tokenpace.records()} == {0, 1, 2}
    again = tokenpace("report last")
    assert "PARTIAL" in again.out
    assert "Lost rank 2" in again.err


def test_a_rank_that_is_told_to_stop_is_lost_but_its_records_are_not(tokenpace, redis, quick):
    leader, _, evicted = start_a_long_run(tokenpace, quick, redis, "2m")
    evicted.terminate()
    done = tokenpace.finish(leader, 3)
    assert "0 requests open when last heard: it was told to stop" in warning(done, "rank_lost")
    positions = sorted(record["position"] for record in tokenpace.records())
    assert positions == list(range(len(positions)))


def test_without_rank_0_the_others_stop_and_keep_what_it_never_got(tokenpace, redis, quick):
    leader, *others = start_a_long_run(tokenpace, quick, redis)
    leader.kill()
    for rank, other in enumerate(others, 1):
        assert "nothing was heard from rank 0" in tokenpace.finish(other, 4).err
        assert tokenpace(f"report last --db rank-{rank}.db --json").result["partial"]


def test_without_redis_every_rank_stops_and_no_record_is_lost(tokenpace, redis):
    log = tokenpace.folder / "sent.jsonl"
    with simulator("--send-log", log) as url:
        leader, *others = start_a_long_run(tokenpace, url, redis)
        redis.kill()
        done = tokenpace.finish(leader, 3)
        for other in others:
            assert "Redis cannot be used" in tokenpace.finish(other, 4).err
    assert done.result["partial"]
    assert "Redis is down" in warning(done, "rank_lost")
    records = tokenpace.records() + tokenpace.records("last --db rank-1.db")
    records += tokenpace.records("last --db rank-2.db")
    served = {each["id"] for each in json_lines(log) if len(each["tokens_ns"]) == 3}
    assert {record["response_id"] for record in records} == served


def test_under_a_launcher_only_rank_0_fails_the_job(tokenpace, redis, quick):
    words = f"bench {quick} {SMALL} --rate 60 --cluster {redis.url} --cluster-timeout 3s"
    leader, other = [
        tokenpace.start(words, env={"SLURM_PROCID": rank, "SLURM_NTASKS": "2"}) for rank in "01"
    ]
    tokenpace.wait_for_records(10)
    redis.kill()
    assert "rank 1 stopped" in tokenpace.finish(other, 0).err
    assert "PARTIAL" in tokenpace.finish(leader, 3).out


def test_a_redis_that_restarts_loses_nothing(tokenpace, redis, fast):
    words = f"{fast} {SMALL} --rate 100 --requests 500 --cluster {redis.url} --cluster-timeout 2m"
    leader, other = start(tokenpace, 2, words)
    tokenpace.wait_for_records(20)
    redis.kill()
    redis.start()
    assert not tokenpace.finish(leader, 0).result["partial"]
    tokenpace.finish(other, 0)
    records = tokenpace.records()
    assert len(records) == len({record["response_id"] for record in records}) == 500


def test_ctrl_c_at_rank_0_ends_them_all(tokenpace, redis, quick):
    leader, *others = start_a_long_run(tokenpace, quick, redis)
    leader.send_signal(signal.SIGINT)
    assert tokenpace.finish(leader, 130).result["requests"] >= 90
    until(lambda: all(other.poll() is not None for other in others))


def test_ranks_that_were_told_different_things_send_nothing(tokenpace, redis, upstream):
    server = upstream()
    words = f"{server.address} --model m --cluster {redis.url}"
    done = run(tokenpace, 2, words, status=2, own={0: "--rate 5", 1: "--rate 6 --header Tier:b"})
    assert "differs from rank 0 in headers or extra_body, rate." in done.err
    assert server.seen == []


def test_a_rank_whose_key_is_refused_is_named(tokenpace, redis, upstream):
    answer = saying("hi")
    server = upstream(
        lambda head, body: answer(head, body) if body and "right" in head else closing(401, {})
    )
    words = f"{server.address} --model m {SMALL} --rate 5 --cluster {redis.url}"
    leader = start_rank(tokenpace, 0, 2, words, {"TOKENPACE_API_KEY": "right-key"})
    start_rank(tokenpace, 1, 2, words, {"TOKENPACE_API_KEY": "wrong-key"})
    assert "at rank 1 (" in tokenpace.finish(leader, 4).err
    assert [(r["rank"], r["http_status"]) for r in tokenpace.records()] == [(1, 401)]


def test_ranks_that_never_come_are_named(tokenpace, redis):
    words = f"sim/fast --cluster {redis.url} --cluster-wait 1s"
    lone = tokenpace.finish(start_rank(tokenpace, 0, 4, words), 4)
    assert "ranks 1 to 3 did not join" in lone.err
    assert "rank 0 did not answer" in tokenpace.finish(start_rank(tokenpace, 1, 2, words), 4).err


def test_a_rank_that_starts_again_before_the_run_takes_its_place(tokenpace, redis, fast):
    words = f"{fast} {SMALL} --concurrency 3 --requests 6 --cluster {redis.url}"
    leader, first = [start_rank(tokenpace, rank, 3, words) for rank in (0, 1)]
    assert leader.stderr.readline().startswith("Waiting for rank")
    first.kill()
    time.sleep(1)
    for rank in (2, 1):
        start_rank(tokenpace, rank, 3, words)
    result = tokenpace.finish(leader, 0).result
    assert (result["requests"], result["partial"]) == (6, False)


def test_two_processes_with_one_rank_are_refused(tokenpace, redis):
    leader, *_ = [start_rank(tokenpace, r, 3, f"sim/fast --cluster {redis.url}") for r in (0, 1, 1)]
    assert "two processes say that they are rank 1" in tokenpace.finish(leader, 2).err


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("--rate 9 --concurrency 4", "cannot share the cap"),
        ("--concurrency 3 --tpm 20000 --input-tokens 8k", "divided among 3 ranks"),
        ("--rate 9 --rpm 2", "divided among 3 ranks"),
    ],
)
def test_what_cannot_be_split_is_refused(tokenpace, redis, words, reason):
    leader = start_rank(tokenpace, 0, 3, f"sim/fast {words} --cluster {redis.url}")
    assert reason in tokenpace.finish(leader, 2).err


def test_two_jobs_share_one_redis(tokenpace, redis, fast):
    words = f"{fast} {SMALL} --concurrency 2 --cluster {redis.url} --requests"
    jobs = {
        count: start(tokenpace, 2, f"{words} {count}", env={"TOKENPACE_JOB": str(count)})
        for count in (10, 16)
    }
    for count, (leader, _) in jobs.items():
        assert tokenpace.finish(leader, 0).result["requests"] == count


def test_tls_and_a_password_which_is_never_stored_or_shown(tokenpace, required, fast):
    required(Redis.find(), "redis-server")
    certificate, key = self_signed(tokenpace.folder)
    flags = ["--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
    words = f"{fast} {SMALL} --concurrency 2 --requests 4"
    with Redis(*flags, "--requirepass", "hunter2", tls=True) as redis:
        trust = f"--cluster-ca-file {certificate}"
        with_password = redis.url.replace("://", "://:hunter2@")
        run(tokenpace, 2, f"{words} --cluster {with_password} {trust}")
        env = {"TOKENPACE_CLUSTER_PASSWORD": "hunter2"}
        run(tokenpace, 2, f"{words} --cluster {redis.url} {trust}", env=env)
        for cluster, status, remedy in [
            (with_password, 2, "--cluster-ca-file"),
            (f"{redis.url} {trust}", 2, "Check the password"),
            (f"{with_password.replace('hunter2', 'hunter3')} {trust}", 2, "Check the password"),
            (f"{redis.url.replace('rediss', 'redis')} --cluster-timeout 1s", 4, "rediss://"),
        ]:
            done = run(tokenpace, 1, f"{words} --cluster {cluster}", status=status)
            assert remedy in done.err
            assert "hunter" not in done.err
    assert b"hunter2" not in b"".join(p.read_bytes() for p in tokenpace.folder.glob("runs.db*"))


def test_what_is_not_redis_or_has_no_launcher_is_an_error(tokenpace, fast):
    address = fast.replace("http", "redis").removesuffix("/v1")
    assert "no launcher" in tokenpace(f"bench sim/fast --cluster {address}", status=2).err
    assert "Redis's protocol" in run(tokenpace, 1, f"sim/fast --cluster {address}", status=2).err
    assert "without --cluster" in tokenpace("bench sim/fast --cluster-wait 1s", status=2).err
