"""Runs a sentence encoder of BERT's design on a processor, with no padding and in 8-bit integers.

Most small text encoders are of that design. This also spares the seconds that their own library takes to import.
The libraries' own 8 bits scale a whole batch at once, which is less exact, and ties a text's vector to its neighbours.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch.nn import functional

TOKENS_AT_ONCE = 768  # more would not stay in the processor's cache
ROWS_STEP = 32  # a kernel is compiled for each number of rows, so there are few such numbers
WEIGHT_LEVELS = 63  # seven bits: on a processor without VNNI, the sum of two 8-bit products would overflow
INPUT_LEVELS, INPUT_ZERO = 127, 128
LEAST_COSINE = 0.99  # between a vector in 8 bits and the exact one. A model that falls short runs in floats
_TRIAL = ("Why was my card declined?", "The quick brown fox, born in 1987, jumps over a lazy dog.")
_POOLINGS = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "cls"}
_PLAIN_STEPS = (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"])

FindFile = Callable[[str], Path | None]


class Linear:
    def __init__(self, weight: torch.Tensor, bias: torch.Tensor) -> None:
        self.weight, self.bias = weight, bias

    def __call__(self, rows: torch.Tensor) -> torch.Tensor:
        return functional.linear(rows, self.weight, self.bias)


class Int8Linear:
    """Each token has its own scale, so that a text's vector does not depend on the others in its batch."""

    def __init__(self, exact: Linear) -> None:
        self.scales = exact.weight.abs().amax(dim=1).clamp(min=1e-12) / WEIGHT_LEVELS
        levels = (exact.weight / self.scales[:, None]).round().to(torch.int8)
        self.packed = torch.ops.onednn.qlinear_prepack(levels, None)
        self.zeros, self.bias = torch.zeros(len(levels), dtype=torch.long), exact.bias

    def __call__(self, rows: torch.Tensor) -> torch.Tensor:
        steps = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)).clamp(min=1e-12) / INPUT_LEVELS
        levels = (rows * (1 / steps)).add_(INPUT_ZERO + 0.5).to(torch.int32).to(torch.uint8)
        products = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, INPUT_ZERO, self.packed, self.scales, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return products.mul_(steps).add_(self.bias)


class Bert:
    """Devlin and others, "BERT", with the pooling of Reimers and Gurevych, "Sentence-BERT"."""

    def __init__(self, config: dict[str, Any], weights: dict[str, torch.Tensor], tokenizer: Any, pooling: str) -> None:
        self.config, self.weights, self.tokenizer, self.pooling = config, weights, tokenizer, pooling
        self.layers = [f"encoder.layer.{number}." for number in range(config["num_hidden_layers"])]
        self.linear: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {}
        exact = {}
        for layer in self.layers:
            exact[f"{layer}attention.self"] = self._take(
                *(f"{layer}attention.self.{each}" for each in ("query", "key", "value"))
            )
            for part in ("attention.output", "intermediate", "output"):
                exact[layer + part] = self._take(f"{layer}{part}.dense")
        self.linear = dict(exact)
        truth = torch.from_numpy(self(_TRIAL))
        with suppress(AttributeError, RuntimeError):  # this build of torch has no such kernels
            self.linear = {name: Int8Linear(each) for name, each in exact.items()}
            if torch.cosine_similarity(torch.from_numpy(self(_TRIAL)), truth).min() >= LEAST_COSINE:
                return
        self.linear = dict(exact)

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        tokens = [each.ids for each in self.tokenizer.encode_batch_fast([text.strip() for text in texts])]
        vectors = np.empty((len(texts), self.config["hidden_size"]), np.float32)
        for batch in _batches([len(each) for each in tokens]):
            vectors[batch] = self._encode([tokens[at] for at in batch]).numpy()
        return vectors

    def _encode(self, texts: list[list[int]]) -> torch.Tensor:
        """The texts' tokens are the rows of one matrix. Only attention needs to know where each text ends."""
        lengths = [len(text) for text in texts]
        spare = [0] * (-sum(lengths) % ROWS_STEP)
        words = [token for text in texts for token in text] + spare
        places = [place for length in lengths for place in range(length)] + spare
        states = self.weights["embeddings.word_embeddings.weight"][words]
        states += self.weights["embeddings.position_embeddings.weight"][places]
        states = self._normed(states + self.weights["embeddings.token_type_embeddings.weight"][0], "embeddings")
        for layer in self.layers:
            attended = self._attend(self.linear[f"{layer}attention.self"](states), lengths)
            states = self._normed(
                self.linear[f"{layer}attention.output"](attended).add_(states), f"{layer}attention.output"
            )
            inner = functional.gelu(self.linear[f"{layer}intermediate"](states))
            states = self._normed(self.linear[f"{layer}output"](inner).add_(states), f"{layer}output")
        by_text = states[: sum(lengths)].split(lengths)
        return torch.stack([each.mean(dim=0) if self.pooling == "mean" else each[0] for each in by_text])

    def _attend(self, projected: torch.Tensor, lengths: list[int]) -> torch.Tensor:
        heads, width = self.config["num_attention_heads"], self.config["hidden_size"]
        attended, start = torch.zeros(len(projected), width), 0
        for length, alike in groupby(lengths):
            count = len(list(alike))
            rows = slice(start, start := start + count * length)
            query, key, value = projected[rows].view(count, length, 3, heads, -1).permute(2, 0, 3, 1, 4)
            mixed = functional.scaled_dot_product_attention(query, key, value)
            attended[rows] = mixed.transpose(1, 2).reshape(-1, width)
        return attended

    def _normed(self, states: torch.Tensor, part: str) -> torch.Tensor:
        weight, bias = (self.weights[f"{part}.LayerNorm.{name}"] for name in ("weight", "bias"))
        return functional.layer_norm(states, weight.shape, weight, bias, self.config["layer_norm_eps"])

    def _take(self, *parts: str) -> Linear:
        """Several layers with one input, as one."""
        return Linear(
            *(torch.cat([self.weights.pop(f"{part}.{name}") for part in parts]) for name in ("weight", "bias"))
        )


def _batches(lengths: list[int]) -> Iterator[list[int]]:
    """Places in the list, the shortest texts first."""
    batch: list[int] = []
    tokens = 0
    for at in np.argsort(lengths, kind="stable").tolist():
        if batch and tokens + lengths[at] > TOKENS_AT_ONCE:
            yield batch
            batch, tokens = [], 0
        batch.append(at)
        tokens += lengths[at]
    if batch:
        yield batch


def load(find: FindFile) -> Bert | None:
    """From a sentence-transformers model's files. None if they show anything but a plain BERT and plain pooling."""

    def settings(name: str) -> Any:
        return json.loads(path.read_text("utf-8")) if (path := find(name)) else {}

    config, modules = settings("config.json"), settings("modules.json")
    steps = [module["type"].rpartition(".")[2] for module in modules]
    if not _is_plain_bert(config) or steps not in _PLAIN_STEPS:
        return None
    pooling = _plain_pooling(settings(f"{modules[1]['path']}/config.json"))
    reading = settings("sentence_bert_config.json")
    has_own_prompts = any((settings("config_sentence_transformers.json").get("prompts") or {}).values())
    if not pooling or has_own_prompts or reading.get("do_lower_case") or not reading.get("max_seq_length"):
        return None
    if not (vocabulary := find("tokenizer.json")) or not (stored := find("model.safetensors")):
        return None
    tokenizer = Tokenizer.from_file(str(vocabulary))
    tokenizer.no_padding()
    tokenizer.enable_truncation(min(reading["max_seq_length"], config["max_position_embeddings"]))
    weights = {name.removeprefix("bert."): tensor.float() for name, tensor in load_file(stored).items()}
    return Bert(config, weights, tokenizer, pooling) if "embeddings.LayerNorm.weight" in weights else None


def _is_plain_bert(config: dict[str, Any]) -> bool:
    design = config.get("model_type"), config.get("hidden_act"), config.get("position_embedding_type", "absolute")
    return design == ("bert", "gelu", "absolute") and "layer_norm_eps" in config and not config.get("is_decoder")


def _plain_pooling(settings: dict[str, Any]) -> str | None:
    modes = [key for key, is_on in settings.items() if key.startswith("pooling_mode_") and is_on]
    return _POOLINGS.get(modes[0]) if len(modes) == 1 and settings.get("include_prompt", True) else None
