"""all-MiniLM-L6-v2 behind an OpenAI-style /v1/embeddings, for the gateway's semantic cache.

    ./run embedder

The first start downloads the model (90 MB, Apache 2.0) from Hugging Face.
"""

import argparse
import base64
import contextlib
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

NAME = "all-MiniLM-L6-v2"
REPOSITORY, REVISION = f"Xenova/{NAME}", "751bff37182d3f1213fa05d7196b954e230abad9"
MOST_TOKENS = 256


class Model:
    def __init__(self, folder: Path | None, threads: int) -> None:
        def file(name: str) -> str:
            if folder:
                return str(folder / name)
            return str(hf_hub_download(REPOSITORY, name, revision=REVISION))

        tokenizer = Tokenizer.from_file(file("tokenizer.json"))
        tokenizer.padding = tokenizer.truncation = None  # its file makes every text 128 tokens
        self.tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(file("onnx/model.onnx"), options)

    def embed(self, text: str) -> tuple[NDArray[np.float32], int]:
        """The mean of its tokens' vectors at unit length, and how many tokens those were."""
        tokens = list(self.tokenizer.encode(text).ids)
        ids = np.array([tokens[:-1][: MOST_TOKENS - 1] + tokens[-1:]])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        mean = self.session.run(None, inputs)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean), ids.size

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        texts = [request["input"]] if isinstance(request["input"], str) else request["input"]
        found = [self.embed(text) for text in texts]
        packed = request.get("encoding_format") == "base64"
        tokens = sum(count for _, count in found)
        return {
            "object": "list",
            "model": NAME,
            "data": [
                {
                    "object": "embedding",
                    "index": index,
                    "embedding": base64.b64encode(vector.tobytes()).decode()
                    if packed
                    else vector.tolist(),
                }
                for index, (vector, _) in enumerate(found)
            ],
            "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
        }


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    model: Model

    def do_GET(self) -> None:
        self.reply(200, {"object": "list", "data": [{"id": NAME, "object": "model"}]})

    def do_POST(self) -> None:
        try:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.reply(200, self.model.answer(json.loads(body)))
        except (ValueError, KeyError, TypeError):
            self.reply(400, {"error": {"message": 'Send {"input": "text"}, or a list of texts.'}})

    def reply(self, status: int, content: dict[str, Any]) -> None:
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # the gateway hangs up at its deadline
            super().handle()

    def log_message(self, *_: object) -> None:
        pass


def main() -> None:
    parser = argparse.ArgumentParser(description=f"{NAME} on loopback, at /v1/embeddings.")
    parser.add_argument("--port", type=int, default=4003, help="4003; 0 takes a free one")
    parser.add_argument("--threads", type=int, default=1, help="for each request (1)")
    parser.add_argument("--folder", type=Path, help="with tokenizer.json and onnx/model.onnx")
    flags = parser.parse_args()
    Handler.model = Model(flags.folder, flags.threads)
    with ThreadingHTTPServer(("127.0.0.1", flags.port), Handler) as server:
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            server.serve_forever()


if __name__ == "__main__":
    main()
