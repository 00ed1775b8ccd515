"""Made-up speech, and a stand-in for a server of embeddings, rankings, audio or anything else."""

import contextlib
import email
import io
import json
import math
import re
import struct
import wave

from servers import response, serving

CLOSE = "Connection: close\r\n"


def tone(ms, rate=16000, silence_ms=0):
    count = rate * ms // 1000
    samples = (int(9000 * math.sin(2 * math.pi * 400 * n / rate)) for n in range(count))
    return bytes(2 * (rate * silence_ms // 1000)) + struct.pack(f"<{count}h", *samples)


def wav(samples, rate=16000):
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, rate, 0, "NONE", ""))
        writer.writeframes(samples)
    return file.getvalue()


@contextlib.contextmanager
def posted_to(answer):
    """Yields an address, and the path and body of each POST, which `answer` replies to."""
    seen = []

    def handle(head, body, link):
        method, path, _ = head.split(" ", 2)
        if method != "POST":
            link.sendall(response(404, b"", CLOSE))
            return
        kind = re.search(r"(?i)content-type: (.*)\r", head)[1]
        if kind.startswith("multipart"):
            form = email.message_from_bytes(f"Content-Type: {kind}\r\n\r\n".encode() + body)
            request = {
                part.get_param("name", header="content-disposition"): part.get_payload(decode=True)
                for part in form.get_payload()
            }
        else:
            request = json.loads(body)
        seen.append((path, request))
        reply = answer(path, request)
        parts = iter([reply] if isinstance(reply, bytes) else reply)
        # Unannounced, a late close would fail the next request on a busy machine.
        link.sendall(next(parts).replace(b"\r\n", b"\r\n" + CLOSE.encode(), 1))
        for part in parts:
            link.sendall(part)

    with serving(handle) as address:
        yield address, seen
