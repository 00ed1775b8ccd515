"""`./run demo --real`: starts llama.cpp and asks it the voice assistant's question."""

import os
import signal
import subprocess
import sys

from scripts import engine

VERDICTS = (0, 1, 3)


def main(binary: str, flags: list[str]) -> int:
    server, model = engine.fetch()
    engine.say(f"Starting llama.cpp with {model.name} on this machine's CPU")
    if not any(flag.startswith("--budget") for flag in flags):
        flags = ["--budget", "voice", *flags]
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda *_: sys.exit(130))
    with engine.serve(server, model, "--ctx-size", "8192") as address:
        # Ctrl-C is for tokenpace, which prints what it has.
        signal.signal(signal.SIGINT, lambda *_: None)
        status = subprocess.run([binary, "bench", address, *flags], check=False).returncode
    if status not in VERDICTS:
        return status
    command = os.environ.get("TOKENPACE_COMMAND", "tokenpace")
    engine.say(f"Now ask the same of your own endpoint: {command} bench HOST:PORT --budget voice")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1], sys.argv[2:]))
    except engine.EngineError as failure:
        sys.exit(f"error: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
