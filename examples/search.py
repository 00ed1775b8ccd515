"""A small vector search over the paragraphs of Markdown files: by default, tokenpace's guides."""

import re
import sys
from pathlib import Path

import numpy as np

from examples import embedder, service
from examples.service import Json

GUIDES = Path(__file__).parent.parent / "docs" / "guides"
FEWEST_WORDS = 20


def read_passages(folder: Path) -> list[str]:
    """Paragraphs of prose, without code, tables or the addresses of links."""
    passages = []
    for page in sorted(folder.rglob("*.md")):
        text = re.sub(r"(?s)```.*?```", "", page.read_text("utf-8", errors="replace"))
        for paragraph in re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", text).split("\n\n"):
            words = paragraph.split()
            if len(words) >= FEWEST_WORDS and words[0] != "|":
                passages.append(" ".join(words))
    return passages


class Index:
    def __init__(self, passages: list[str], model: embedder.Model) -> None:
        self.passages = passages
        self.vectors = np.stack([model.embed(passage)[0] for passage in passages])

    def answer(self, request: Json) -> Json:
        similarities = self.vectors @ np.array(request["vector"], dtype=np.float32)
        nearest = np.argsort(-similarities)[: request.get("limit", 10)]
        return {"passages": [self.passages[index] for index in nearest]}


def main() -> None:
    parser = service.flag_parser("A vector search on loopback, at /search.", 4004)
    parser.add_argument("--documents", type=Path, default=GUIDES, help="a folder of .md files")
    flags = parser.parse_args()
    if not (passages := read_passages(flags.documents)):
        sys.exit(f"error: {flags.documents} has no .md file with a paragraph of prose.")
    index = Index(passages, embedder.Model(flags.folder, flags.threads))
    usage = f'Send {{"vector": [...], "limit": 10}}, with an embedding from {embedder.NAME}.'
    service.serve(flags.port, service.Endpoint("search", "/search", index.answer, usage))


if __name__ == "__main__":
    main()
