"""The ms-marco-MiniLM-L6-v2 cross-encoder behind /v1/rerank, as Jina and vLLM serve it.

The first start downloads the model (90 MB, Apache 2.0) from Hugging Face. It is a small BERT, so
NumPy runs it from its publisher's weights.
"""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from threadpoolctl import threadpool_limits
from tokenizers import Tokenizer

from examples import service
from examples.hub import Repository
from examples.service import Json

NAME = "ms-marco-MiniLM-L6-v2"
REPOSITORY = Repository(f"cross-encoder/{NAME}", "233902d25c440f23af6f7d6e94d2946bac0bee0a")
MOST_QUERY_TOKENS = 128

Matrix = NDArray[np.float32]


def gelu(x: Matrix) -> Matrix:
    """By its usual approximation, since NumPy has no erf."""
    result: Matrix = 0.5 * x * (1 + np.tanh(0.7978846 * x * (1 + 0.044715 * x * x)))
    return result


class Model:
    def __init__(self, folder: Path | None) -> None:
        self.config = json.loads(Path(REPOSITORY.file("config.json", folder)).read_bytes())
        self.weights: dict[str, Matrix] = load_file(REPOSITORY.file("model.safetensors", folder))
        tokenizer = Tokenizer.from_file(REPOSITORY.file("tokenizer.json", folder))
        tokenizer.padding = tokenizer.truncation = None
        self.tokenizer = tokenizer.compile()

    def linear(self, name: str, x: Matrix) -> Matrix:
        return x @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def normalize(self, name: str, x: Matrix) -> Matrix:
        spread = np.sqrt(x.var(axis=-1, keepdims=True) + self.config["layer_norm_eps"])
        scaled: Matrix = (x - x.mean(axis=-1, keepdims=True)) / spread
        scale, shift = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return scaled * scale + shift

    def attend(self, name: str, x: Matrix) -> Matrix:
        by_head = (len(x), self.config["num_attention_heads"], -1)
        query, key, value = (
            self.linear(f"{name}.{part}", x).reshape(by_head).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(1, 2) / query.shape[-1] ** 0.5
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed: Matrix = shares @ value / shares.sum(axis=-1, keepdims=True)
        return mixed.swapaxes(0, 1).reshape(x.shape)

    def layer(self, name: str, x: Matrix) -> Matrix:
        attended = self.attend(f"{name}.attention.self", x)
        x = x + self.linear(f"{name}.attention.output.dense", attended)
        x = self.normalize(f"{name}.attention.output", x)
        wide = gelu(self.linear(f"{name}.intermediate.dense", x))
        return self.normalize(f"{name}.output", x + self.linear(f"{name}.output.dense", wide))

    def score(self, query: str, document: str) -> tuple[float, int]:
        """The logit of their match, and how many tokens they were: [CLS] query [SEP] text [SEP]."""
        *first, separator = self.tokenizer.encode(query).ids
        first = [*first[:MOST_QUERY_TOKENS], separator]
        ids = [*first, *list(self.tokenizer.encode(document).ids)[1:-1]]
        ids = [*ids[: self.config["max_position_embeddings"] - 1], separator]
        positions = np.arange(len(ids))
        rows = {"word": ids, "position": positions, "token_type": (positions >= len(first)) * 1}
        word, position, segment = (
            self.weights[f"bert.embeddings.{table}_embeddings.weight"][np.asarray(row)]
            for table, row in rows.items()
        )
        x = self.normalize("bert.embeddings", word + position + segment)
        for index in range(self.config["num_hidden_layers"]):
            x = self.layer(f"bert.encoder.layer.{index}", x)
        pooled = np.tanh(self.linear("bert.pooler.dense", x[0]))
        return float(self.linear("classifier", pooled)[0]), len(ids)

    def answer(self, request: Json) -> Json:
        if not isinstance(request["documents"], list):
            raise TypeError("documents")
        scored = [self.score(request["query"], text) for text in request["documents"]]
        best = sorted(range(len(scored)), key=lambda index: -scored[index][0])
        return {
            "model": NAME,
            "results": [
                {"index": index, "relevance_score": scored[index][0]}
                for index in best[: request.get("top_n")]
            ],
            "usage": {"total_tokens": sum(tokens for _, tokens in scored)},
        }


def main() -> None:
    flags = service.flag_parser(f"{NAME} on loopback, at /v1/rerank.", 4005).parse_args()
    threadpool_limits(flags.threads)
    model = Model(flags.folder)
    usage = 'Send {"query": "text", "documents": ["text", "text"]}, and "top_n" if you wish.'
    service.serve(flags.port, service.Endpoint(NAME, "/v1/rerank", model.answer, usage))


if __name__ == "__main__":
    main()
