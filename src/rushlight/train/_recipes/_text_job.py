"""Predict the next byte of a text. A recipe adds the network.

The tokens are the bytes of UTF-8, so any model can score, continue or be tuned on any text.
"""

from __future__ import annotations

import codecs
import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from rushlight import decoding, nn
from rushlight.graph.primitive import Array
from rushlight.io import _cells
from rushlight.nn import functional as F
from rushlight.tensor import Tensor, factories
from rushlight.train._errors import JobError
from rushlight.train._job import Data, Generation, Job, Source
from rushlight.train._recipes import _arguments, _base
from rushlight.train._recipes._reading import path_of, reading
from rushlight.train._recipes._wording import counted

VOCABULARY = 256
#: Stands before every text, so that its first byte is predicted too.
_START = b"\n"
#: The target where a window runs past the end. It is the one that cross-entropy ignores.
_NOTHING = -100
_WINDOWS_AT_ONCE = 64


class TextJob(Job):
    """The model takes bytes of shape (batch, length), and has a `step` for `decoding`."""

    #: Where the batch is in the tensors of that step's cache.
    cache_axis: ClassVar[int]

    def __init__(self, context: int, dropout: float, encoding: str) -> None:
        self.context = _arguments.whole("context", context, 2, 8192)
        self.dropout = _arguments.share("dropout", dropout)
        self._encoding = _arguments.text_encoding(encoding)
        #: The bytes that it was trained on. It generates no others.
        self._seen: set[int] = set()

    # Reading

    def data(self, source: Source) -> Data:
        text = self._read(source)
        held = max(round(len(text) * source.validation_split), 1) if source.validation_split else 0
        train, validation = text[: len(text) - held], text[len(text) - held :]
        if not train:
            raise JobError(f"{source.path}: --validation-split leaves nothing to train on")
        self._seen |= set(train)
        if not validation:
            return Data(self._batched(train, source))
        source.report(f"The last {len(validation):,} are held out")
        source.report(
            "Baseline: counting pairs of bytes has validation bits_per_byte "
            f"{_bigram_bits(train, validation):.4f}"
        )
        return Data(self._batched(train, source), self._batched(validation, source))

    def examples(self, source: Source) -> Any:
        return self._batched(self._read(source), source)

    def inputs(self, source: Source) -> Any:
        return self._read(source).decode().removesuffix("\n").split("\n")

    def _read(self, source: Source) -> bytes:
        path = path_of(source, "a text file")
        with reading(path), path.open("rb") as file:
            if file.peek(4).startswith((b"PK\3\4", b"%PDF")):
                raise JobError(f"{path}: it is a document or an archive; save it as plain text")
            text, is_assumed = _cells.text_of(file, self._encoding, _cells.MOST_BYTES)
        if not text:
            raise JobError(f"{path}: it is empty")
        content = _as_bytes(text)
        note = ", taken for Windows-1252 (encoding= overrides this)" if is_assumed else ""
        source.report(f"Read {counted(len(content), 'byte')} of text from {path}{note}")
        return content

    def _batched(self, text: bytes, source: Source) -> tuple[Array, Array]:
        return windows(text, self.context, source.batch_size if source.in_order else 1)

    def state_dict(self) -> dict[str, Any]:
        return {"bytes": sorted(self._seen)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._seen = set(state["bytes"])

    # Learning

    def loss(self, output: Any, target: Any) -> Tensor:
        return F.cross_entropy(output.flatten(0, 1), target.flatten().long())

    def count(self, batch: Any) -> int:
        return int(np.count_nonzero(batch[-1].cpu().numpy() != _NOTHING))

    def summarize(self, means: Mapping[str, float]) -> Mapping[str, float]:
        return {**means, "bits_per_byte": means["loss"] / math.log(2)}

    # Using it

    def predict(self, model: nn.Module, inputs: Sequence[Any], top_k: int) -> _base.Columns:
        """How surprising each line is, with its end, or each window of the held-out text."""
        if isinstance(inputs[0], Tensor):
            texts = [bytes(each[1:]).rstrip(b"\0") or _START for each in inputs[0].tolist()]
            shown = [each.decode(errors="ignore") for each in texts]
        else:
            texts, shown = [f"{each}\n".encode() for each in inputs], list(inputs)
        pieces = [windows(each, self.context) for each in texts]
        owners = np.repeat(np.arange(len(texts)), [len(each) for each, _ in pieces])
        device = next(model.parameters()).device
        given, wanted = (
            factories.tensor(np.concatenate(each), device=device).split(_WINDOWS_AT_ONCE)
            for each in zip(*pieces, strict=True)
        )
        losses: list[float] = []
        for window, target in zip(given, wanted, strict=True):
            logits = model(window).transpose(1, 2)
            losses += F.cross_entropy(logits, target.long(), reduction="none").sum(1).tolist()
        bits = np.bincount(owners, losses) / [len(each) for each in texts] / math.log(2)
        return {"text": shown, "bits_per_byte": bits.round(4).tolist()}

    def generate(self, model: Any, request: Generation) -> Sequence[str]:
        device = next(model.parameters()).device
        start = _as_bytes(request.prompt)
        prompt = factories.tensor([list(_START + start)], device=device)
        bars = [0.0 if each in self._seen else -math.inf for each in range(VOCABULARY)]
        unseen = factories.tensor(bars, device=device)

        def step(tokens: Tensor, cache: Any) -> tuple[Tensor, Any]:
            logits, cache = model.step(tokens, cache)
            return logits[:, -1] + unseen, cache

        if (width := request.beam_size) > 1:
            found = decoding.beam_search(
                step, prompt, request.length, width=width, n_best=width, batch_axis=self.cache_axis
            )
            rows = found.tokens[0][found.lengths[0] > 0]
        else:
            rows = decoding.sample(
                step,
                prompt,
                request.length,
                temperature=request.temperature,
                top_k=request.top_k,
                top_p=request.top_p,
            ).tokens
        # Such a decoder holds back a character that the length has cut short.
        decoder = codecs.getincrementaldecoder("utf-8")
        return [decoder("replace").decode(start + bytes(each)) for each in rows.tolist()]


def windows(text: bytes, length: int, streams: int = 1) -> tuple[Array, Array]:
    """Inputs and targets of shape (count, length), in which each byte is a target once.

    The text is cut into `streams` parts, and window `n + streams` goes on from window `n`.
    """
    tokens = np.frombuffer(_START + text, np.uint8)
    steps = -(-len(text) // (streams * length))
    padding = 0, streams * steps * length - len(text)
    inputs = np.pad(tokens[:-1], padding)
    targets = np.pad(tokens[1:].astype(np.int16), padding, constant_values=_NOTHING)
    first, second = (
        each.reshape(streams, steps, length).swapaxes(0, 1).reshape(-1, length)
        for each in (inputs, targets)
    )
    return first, second


def _as_bytes(text: str) -> bytes:
    return text.replace("\r\n", "\n").replace("\r", "\n").encode(errors="replace")


def _bigram_bits(train: bytes, held: bytes) -> float:
    counts = _pair_counts(train) + 0.01
    chances = counts / counts.sum(1, keepdims=True)
    return float(-(_pair_counts(held) * np.log2(chances)).sum() / len(held))


def _pair_counts(text: bytes) -> Array:
    tokens = np.frombuffer(_START + text, np.uint8)
    counts = np.zeros((VOCABULARY, VOCABULARY))
    np.add.at(counts, (tokens[:-1], tokens[1:]), 1)
    return counts
