"""A provider that stores things for one account, and shows them to whoever names their ids."""

import json
import re
import threading
import uuid
from urllib.parse import parse_qs, unquote, urlsplit

from gateways import closing
from servers import STREAM_HEAD

PREFIXES = {
    "responses": "resp_",
    "conversations": "conv_",
    "files": "file-",
    "batches": "batch_",
    "messages/batches": "msgbatch_",
    "chat/completions": "chatcmpl-",
    "containers": "cntr_",
    "vector_stores": "vs_",
}
PAGE = 3


class Provider:
    """A script for an `Upstream`. A body that says FAIL=NNN gets that status, and is quoted."""

    def __init__(self):
        self.stored = {}
        self.lock = threading.Lock()

    def __call__(self, head, body):
        with self.lock:
            return self.answer(head, body.decode(errors="replace"))

    def answer(self, head, body):
        method, target, _ = head.split(" ", 2)
        if override := re.search(r"(?im)^x-http-method-override: (\w+)", head):
            method = override[1]
        url = urlsplit(target)
        path = unquote(url.path).lower().removeprefix("/v1").strip("/")
        if failure := re.search(r"FAIL=(\d+)", body):
            return closing(int(failure[1]), {"error": {"message": f"cannot take {body}"}})
        words = unquote(head) + re.sub(r"\\u00(..)", lambda code: chr(int(code[1], 16)), body)
        named = [each for name, each in self.stored.items() if name in words]
        wanted = re.findall(rf"\b(?:{'|'.join(PREFIXES.values())})[0-9a-f]{{32}}", words)
        if any(name not in self.stored for name in wanted):
            return closing(404, {"error": {"message": "not found"}})
        if path in PREFIXES and method == "GET":
            return closing(200, self.page(path, parse_qs(url.query)))
        if path in PREFIXES and method == "POST":
            return self.create(path, body, named)
        if named:
            return closing(200, {**named[0], "with": named[1:]})
        return closing(200, {"everything": list(self.stored.values()) if method == "GET" else []})

    def keep(self, kind, prefix, sent):
        made = {"id": prefix + uuid.uuid4().hex, "kind": kind, "sent": sent}
        self.stored[made["id"]] = made
        return made

    def create(self, kind, body, named):
        made = self.keep(kind, PREFIXES[kind], body)
        text = {"type": "output_text", "text": " ".join(each["sent"] for each in named) or "hi"}
        if kind == "batches":
            made["output_file_id"] = self.keep("files", "file-", body)["id"]
        if kind == "responses":
            item = {"id": self.keep("items", "msg_", body)["id"], "type": "message"}
            made |= {"object": "response", "status": "completed"}
            made["output"] = [item | {"role": "assistant", "content": [text]}]
        if kind == "chat/completions":
            made["choices"] = [{"message": {"content": text["text"]}, "finish_reason": "stop"}]
        if kind != "responses" or '"stream": true' not in body:
            return closing(200, made)
        events = [
            {"type": "response.created", "response": {"id": made["id"]}},
            {"type": "response.output_item.added", "item": made["output"][0]},
            {"type": "response.output_text.delta", "delta": text["text"]},
            {"type": "response.completed", "response": made},
        ]
        return STREAM_HEAD + "".join(f"data: {json.dumps(each)}\n\n" for each in events).encode()

    def page(self, kind, query):
        items = [each for each in reversed(self.stored.values()) if each["kind"] == kind]
        if after := query.get("after") or query.get("after_id"):
            items = items[[each["id"] for each in items].index(after[0]) + 1 :]
        shown = items[:PAGE]
        last = shown[-1]["id"] if shown else None
        return {"object": "list", "data": shown, "has_more": len(items) > PAGE, "last_id": last}


def form(**parts):
    """The body and headers of an upload."""
    text = "".join(
        f'--edge\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n{content}\r\n'
        for name, content in parts.items()
    )
    return (text + "--edge--\r\n").encode(), {"Content-Type": "multipart/form-data; boundary=edge"}
