"""A longer text compiles nothing more, although every step attends over another length."""

import pytest

import rushlight as rl
import rushlight.nn.functional as F
from rushlight import decoding, nn
from rushlight.backends.interface import built
from rushlight.engine import execute

WIDTH, HEADS, VOCABULARY, LONGEST = 64, 2, 50, 256


class Attender(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.places = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(LONGEST, WIDTH)
        self.norm, self.mix = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH)
        self.head = nn.Linear(WIDTH, VOCABULARY)

    def forward(self, tokens, cache):
        keys, values, start = cache
        end = start + tokens.shape[1]
        x = self.tokens(tokens) + self.places(rl.arange(start, end))
        q, k, v = self.mix(self.norm(x)).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        if keys.shape[2] == LONGEST:
            keys[:, :, start:end], values[:, :, start:end] = k, v
        else:
            keys, values = rl.cat([keys, k], 2), rl.cat([values, v], 2)
        y = F.scaled_dot_product_attention(
            q, keys[:, :, :end], values[:, :, :end], is_causal=not start
        )
        return self.head(x + y.transpose(1, 2).flatten(2)), (keys, values, end)


@pytest.mark.parametrize("engine", ["auto", "compiled"])
@pytest.mark.parametrize("room", [0, LONGEST], ids=["grown", "preallocated"])
@pytest.mark.parametrize("strategy", [decoding.sample, decoding.beam_search])
def test_200_tokens_compile_no_more_kernels_than_50(strategy, room, engine):
    model = Attender()

    def kernels_for(length):
        cache = (*(rl.zeros(1, HEADS, room, WIDTH // HEADS) for _ in "kv"), 0)
        before = built["kernels"]
        assert strategy(model, rl.tensor([[1, 2, 3]]), length, cache=cache).lengths.item() == length
        return built["kernels"] - before

    rl.synchronize()
    execute._compiler.cache_clear()  # or earlier tests' kernels would hide those of this one
    with rl.settings.override(engine=engine):
        assert kernels_for(50) > 0
        assert kernels_for(200) == 0
