"""A model's files: from Hugging Face, or from the user's copy of its repository."""

import sys
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import hf_hub_download


@dataclass(frozen=True)
class Repository:
    name: str
    revision: str

    def file(self, name: str, folder: Path | None) -> str:
        if not folder:
            return str(hf_hub_download(self.name, name, revision=self.revision))
        if not (folder / name).is_file():
            sys.exit(f"error: {folder} has no {name}. Copy it from {self.name} on Hugging Face.")
        return str(folder / name)
