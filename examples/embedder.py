"""all-MiniLM-L6-v2 behind an OpenAI-style /v1/embeddings, for RAG and the semantic cache.

    ./run embedder

The first start downloads the model (90 MB, Apache 2.0) from Hugging Face.
"""

import base64
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from examples import service
from examples.hub import Repository
from examples.service import Json

NAME = "all-MiniLM-L6-v2"
REPOSITORY = Repository(f"Xenova/{NAME}", "751bff37182d3f1213fa05d7196b954e230abad9")
MOST_TOKENS = 256


class Model:
    def __init__(self, folder: Path | None, threads: int) -> None:
        tokenizer = Tokenizer.from_file(REPOSITORY.file("tokenizer.json", folder))
        tokenizer.padding = tokenizer.truncation = None  # its file makes every text 128 tokens
        self.tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(
            REPOSITORY.file("onnx/model.onnx", folder), options
        )

    def embed(self, text: str) -> tuple[NDArray[np.float32], int]:
        """The mean of its tokens' vectors at unit length, and how many tokens those were."""
        tokens = list(self.tokenizer.encode(text).ids)
        ids = np.array([tokens[:-1][: MOST_TOKENS - 1] + tokens[-1:]])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        mean = self.session.run(None, inputs)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean), ids.size

    def answer(self, request: Json) -> Json:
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


def main() -> None:
    flags = service.flag_parser(f"{NAME} on loopback, at /v1/embeddings.", 4003).parse_args()
    model = Model(flags.folder, flags.threads)
    usage = 'Send {"input": "text"}, or a list of texts.'
    service.serve(flags.port, service.Endpoint(NAME, "/v1/embeddings", model.answer, usage))


if __name__ == "__main__":
    main()
