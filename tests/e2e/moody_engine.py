"""An engine for `tune` to start: the simulator, unless its mood says otherwise.

moody_engine.py TOKENPACE PORT MOOD [SIMULATOR FLAGS]
"""

import json
import os
import signal
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

binary, port, mood, *flags = sys.argv[1:]
helper = None
if mood == "family":
    stubborn = "import signal, time; signal.signal(15, signal.SIG_IGN); time.sleep(600)"
    helper = subprocess.Popen([sys.executable, "-c", stubborn], start_new_session=True).pid
with Path("launches.jsonl").open("a") as file:
    note = {"argv": sys.argv[3:], "pids": [os.getpid(), os.getppid(), helper]}
    print(json.dumps(note | {"env": os.environ.get("MOOD_NOTE")}), file=file)

print(f"loading in the mood {mood}")
if mood == "crash":
    print("\n".join(f"line {i}" for i in range(5000)))
    sys.exit(f"bad weights \x1b]0;title\x07 {os.environ.get('HF_TOKEN')}")
if mood == "killed":
    os.kill(os.getpid(), signal.SIGKILL)
if mood == "no_memory":
    sys.exit("torch.OutOfMemoryError: CUDA out of memory")
if mood == "asleep":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    time.sleep(600)
if mood == "wrapped":
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    if os.fork() == 0:
        signal.sigwait({signal.SIGTERM})
        time.sleep(0.2)
        Path("cleared").touch()
        sys.exit()
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})
if mood == "late":
    time.sleep(0.5)

if mood not in {"dies_midway", "hangs_midway", "dim", "bright"}:
    timing = {"--base-delay": "20ms", "--prefill": "0", "--tpot": "2ms", "--jitter": "0"}
    usual = [word for pair in timing.items() if pair[0] not in flags for word in pair]
    os.execv(binary, [binary, "sim", "--listen", f"127.0.0.1:{port}", *usual, *flags])


class Scripted(BaseHTTPRequestHandler):
    """It says its question back, unless it is dim, which is quicker."""

    answered = 0

    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if Scripted.answered >= 2 and mood == "dies_midway":
            os.kill(os.getpid(), signal.SIGUSR1)
        if Scripted.answered >= 2 and mood == "hangs_midway":
            time.sleep(600)
        Scripted.answered += body.get("max_tokens", body.get("max_completion_tokens")) > 1
        time.sleep(0.01 if mood == "dim" else 0.1)
        sure = mood != "dim" and body.get("temperature") == 0
        text = body["messages"][-1]["content"] if sure else "Hmm"
        event = {"choices": [{"delta": {"content": text}, "finish_reason": "stop"}]}
        self.do_GET()
        self.wfile.write(f"data: {json.dumps(event)}\n\ndata: [DONE]\n\n".encode())


ThreadingHTTPServer(("127.0.0.1", int(port)), Scripted).serve_forever()
