"""Asks a route that has a cascade: the fast answer at once, then the strong one if it differs.

python3 examples/cascade_client.py http://127.0.0.1:4000 chat "Why is the sky blue?"
"""

import argparse
import json
import os
import sys
import urllib.error
import urllib.request
from typing import Any


def call(url: str, body: dict[str, Any] | None = None) -> Any:
    headers = {"Content-Type": "application/json"}
    if key := os.environ.get("TOKENPACE_KEY"):
        headers["Authorization"] = f"Bearer {key}"
    data = json.dumps(body).encode() if body else None
    return urllib.request.urlopen(urllib.request.Request(url, data, headers))


def ask(gateway: str, route: str, question: str) -> None:
    body = {"model": route, "messages": [{"role": "user", "content": question}], "stream": True}
    with call(f"{gateway}/v1/chat/completions", body) as reply:
        refinement = reply.headers.get("x-tokenpace-refinement")
        for line in reply:
            if line.startswith(b"data: {"):
                for choice in json.loads(line[6:]).get("choices", []):
                    print(choice["delta"].get("content") or "", end="", flush=True)
    print()
    while refinement:  # each call waits up to 50 s
        with call(f"{gateway}/v1/refinements/{refinement}") as reply:
            found = json.load(reply)
        if found["status"] == "refined":
            print(f"\nRefined by {found['target']}:\n{found['text']}")
        if found["status"] == "failed":
            print("The strong model gave no answer, so this one is unchecked.", file=sys.stderr)
        if found["status"] != "pending":
            return


def main() -> None:
    parser = argparse.ArgumentParser(description="The gateway's key, if any, is $TOKENPACE_KEY.")
    for name in ("gateway", "route", "question"):
        parser.add_argument(name)
    given = parser.parse_args()
    try:
        ask(given.gateway.rstrip("/"), given.route, given.question)
    except urllib.error.HTTPError as error:
        sys.exit(error.read().decode())
    except OSError as error:
        sys.exit(f"{given.gateway}: {error}")


if __name__ == "__main__":
    main()
