"""A word-level language model, a bidirectional tagger, and sampling from a small transformer."""

from types import ModuleType
from typing import Any

from benchmarks.modes import Plain
from benchmarks.workloads import Step, Workload

_WORDS, _TAGGED_WORDS, _TAGS, _PIECES = 7_919, 5_003, 17, 1_003
_PROMPT, _SAMPLED = 5, 40


def _language_model(framework: ModuleType) -> Any:
    """(length, batch) word ids and a state -> (length × batch, words) log-probabilities, state."""
    nn, functional = framework.nn, framework.nn.functional

    class LanguageModel(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.embedding = nn.Embedding(_WORDS, 200)
            self.lstm = nn.LSTM(200, 200, num_layers=2, dropout=0.2)
            self.dropout = nn.Dropout(0.2)
            self.head = nn.Linear(200, _WORDS)

        def forward(self, ids: Any, state: Any) -> Any:
            outputs, state = self.lstm(self.dropout(self.embedding(ids)), state)
            logits = self.head(self.dropout(outputs)).view(-1, _WORDS)
            return functional.log_softmax(logits, dim=1), state

    return LanguageModel()


def _truncated_loop(workload: Workload, mode: Plain) -> Step:
    """Carry the state from batch to batch without its history, and clip the gradient."""
    framework, nn = mode.framework, mode.framework.nn
    model = mode.place(workload.model(framework))
    optimizer = workload.optimizer(framework, mode.parameters(model))
    forward, state = mode.forward(model), None

    def step(x: Any, y: Any) -> Any:
        nonlocal state
        optimizer.zero_grad()
        predictions, state = forward(x, state)
        state = tuple(part.detach() for part in state)
        loss = nn.functional.nll_loss(predictions, y.view(-1))
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.25)
        optimizer.step()
        return loss

    return step


def _tagger(framework: ModuleType) -> Any:
    """(batch, length) word ids -> (batch, length, 17), by two bidirectional LSTM layers."""
    nn = framework.nn

    class Tagger(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.embedding = nn.Embedding(_TAGGED_WORDS, 50, padding_idx=0)
            self.lstm = nn.LSTM(50, 100, num_layers=2, batch_first=True, bidirectional=True)
            self.head = nn.Linear(2 * 100, _TAGS)

        def forward(self, ids: Any) -> Any:
            states, _ = self.lstm(self.embedding(ids))
            return self.head(states)

    return Tagger()


def _decoder(framework: ModuleType) -> Any:
    """(1, length) new ids and each layer's keys and values -> the next logits, longer caches."""
    nn, functional = framework.nn, framework.nn.functional
    width, heads, layers = 120, 5, 3

    class Block(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.norms = nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width)])
            self.qkv, self.project = nn.Linear(width, 3 * width), nn.Linear(width, width)
            self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

        def forward(self, x: Any, cache: Any) -> Any:
            qkv = self.qkv(self.norms[0](x)).view(1, -1, 3, heads, width // heads)
            query, key, value = qkv.permute(2, 0, 3, 1, 4)
            if cache is not None:
                key = framework.cat([cache[0], key], dim=2)
                value = framework.cat([cache[1], value], dim=2)
            mixed = functional.scaled_dot_product_attention(
                query, key, value, is_causal=cache is None
            )
            x = x + self.project(mixed.transpose(1, 2).reshape(x.shape))
            return x + self.down(functional.gelu(self.up(self.norms[1](x)))), (key, value)

    class Decoder(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.tokens = nn.Embedding(_PIECES, width)
            self.positions = nn.Embedding(_PROMPT + _SAMPLED, width)
            self.blocks = nn.ModuleList([Block() for _ in range(layers)])
            self.norm = nn.LayerNorm(width)
            self.head = nn.Linear(width, _PIECES, bias=False)

        def forward(self, ids: Any, caches: Any) -> Any:
            start = caches[0][0].shape[2] if caches else 0
            positions = framework.arange(start, start + ids.shape[1], device=ids.device)
            x, longer = self.tokens(ids) + self.positions(positions), []
            for block, cache in zip(self.blocks, caches or [None] * layers, strict=True):
                x, cache = block(x, cache)
                longer.append(cache)
            return self.head(self.norm(x[:, -1])), longer

    return Decoder()


def _sampling_loop(workload: Workload, mode: Plain) -> Step:
    """A step continues a prompt by 40 tokens, each of which is read as it is drawn."""
    framework = mode.framework
    forward = mode.forward(mode.place(workload.model(framework)).eval())

    @framework.no_grad()
    def step(ids: Any, _: Any) -> Any:
        caches, text = None, []
        for _ in range(_SAMPLED):
            logits, caches = forward(ids, caches)
            ids = framework.multinomial(framework.softmax(logits / 0.8, dim=-1), 1)
            text.append(ids.item())
        return ids

    return step


WORDS = Workload(
    name="words",
    model=_language_model,
    optimizer_name="SGD",
    optimizer_options={"lr": 1.0},
    input_shape=(35, 20),
    classes=_WORDS,
    vocabulary=_WORDS,
    label_per_token=True,
    loop=_truncated_loop,
    is_capturable=False,
)
BIRNN = Workload(
    name="birnn",
    model=_tagger,
    optimizer_name="Adam",
    optimizer_options={"lr": 1e-3},
    input_shape=(30, 47),
    classes=_TAGS,
    vocabulary=_TAGGED_WORDS,
    label_per_token=True,
)
SAMPLING = Workload(
    name="sampling",
    model=_decoder,
    input_shape=(1, _PROMPT),
    classes=1,
    vocabulary=_PIECES,
    loop=_sampling_loop,
    is_capturable=False,
)
