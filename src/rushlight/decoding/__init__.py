"""Generate tokens from a model: greedily, by sampling, or by beam search.

The model is a function `step(tokens, cache)` that returns `(logits, cache)`. It is given the whole
prompt first, and after that one new token a row.
"""

from rushlight.decoding._beams import beam_search
from rushlight.decoding._decoder import Sequences
from rushlight.decoding._sampling import greedy, sample

__all__ = ["Sequences", "beam_search", "greedy", "sample"]
