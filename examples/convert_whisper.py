"""Converts Whisper from safetensors to CTranslate2's format. Its own converter needs PyTorch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from numpy.typing import NDArray

from examples.service import Json


@dataclass
class Weights:
    """Copies the tensors of a name in Transformers into the matching part of a WhisperSpec."""

    tensors: dict[str, NDArray[np.float32]]

    def linear(self, spec: Any, *names: str) -> None:
        """Several are stacked as one. Whisper's keys have no bias."""
        weights = [self.tensors[f"{name}.weight"] for name in names]
        no_bias = np.zeros(len(weights[0]), np.float32)
        spec.weight = np.concatenate(weights)
        spec.bias = np.concatenate([self.tensors.get(f"{name}.bias", no_bias) for name in names])

    def norm(self, spec: Any, name: str) -> None:
        spec.layer_norm.gamma = self.tensors[f"{name}layer_norm.weight"]
        spec.layer_norm.beta = self.tensors[f"{name}layer_norm.bias"]

    def attention(self, spec: Any, name: str, *groups: str) -> None:
        self.norm(spec, f"{name}_")
        for linear, group in zip(spec.linear, [*groups, "out"], strict=True):
            self.linear(linear, *(f"{name}.{part}_proj" for part in group.split()))

    def stack(self, spec: Any, name: str) -> None:
        spec.position_encodings.encodings = self.tensors[f"{name}.embed_positions.weight"]
        self.norm(spec, f"{name}.")
        for index, layer in enumerate(spec.layer):
            prefix = f"{name}.layers.{index}"
            self.attention(layer.self_attention, f"{prefix}.self_attn", "q k v")
            if name == "model.decoder":
                self.attention(layer.attention, f"{prefix}.encoder_attn", "q", "k v")
            self.norm(layer.ffn, f"{prefix}.final_")
            self.linear(layer.ffn.linear_0, f"{prefix}.fc1")
            self.linear(layer.ffn.linear_1, f"{prefix}.fc2")


def convert(config: Json, tokenizer: Json, weights: Weights, output: str) -> None:
    spec = WhisperSpec(
        config["encoder_layers"],
        config["encoder_attention_heads"],
        config["decoder_layers"],
        config["decoder_attention_heads"],
    )
    weights.linear(spec.encoder.conv1, "model.encoder.conv1")
    weights.linear(spec.encoder.conv2, "model.encoder.conv2")
    weights.stack(spec.encoder, "model.encoder")
    weights.stack(spec.decoder, "model.decoder")
    embeddings = weights.tensors["model.decoder.embed_tokens.weight"]
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = embeddings

    ids = tokenizer["model"]["vocab"] | {t["content"]: t["id"] for t in tokenizer["added_tokens"]}
    spec.register_vocabulary(sorted(ids, key=ids.get))
    spec.config.suppress_ids = config["suppress_tokens"]
    spec.config.suppress_ids_begin = config["begin_suppress_tokens"]
    spec.validate()
    spec.optimize("int8")
    spec.save(output)
