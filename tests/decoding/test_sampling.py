import math

import numpy as np
import pytest

import rushlight as rl
from rushlight.decoding import greedy, sample

SHARES = np.array([0.1, 0.4, 0, 0.3, 0.2])


def fixed(tokens, cache):
    return rl.tensor(SHARES).float().log().expand(len(tokens), -1), cache


def counting(tokens, cache):
    """The next number is likeliest."""
    return -(rl.arange(6) - tokens[..., None] - 1).abs().float(), cache


def starts(rows):
    return rl.zeros(rows, 1, dtype=rl.long)


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({}, SHARES),
        ({"temperature": 0.5}, SHARES**2),
        ({"temperature": 0}, [0, 1, 0, 0, 0]),
        ({"temperature": 1e-320}, [0, 1, 0, 0, 0]),
        ({"top_k": 2}, [0, 4, 0, 3, 0]),
        ({"top_k": 99, "top_p": 1}, SHARES),
        ({"top_p": 0.75}, [0, 4, 0, 3, 2]),
        ({"top_p": 0.01}, [0, 1, 0, 0, 0]),
        ({"top_k": 3, "top_p": 0.75}, [0, 4, 0, 3, 0]),
        ({"temperature": 0.5, "top_p": 0.75}, [0, 16, 0, 9, 0]),
    ],
    ids=str,
)
def test_tokens_come_as_often_as_they_should(options, weights):
    found = sample(fixed, starts(500), 20, generator=rl.Generator().manual_seed(0), **options)
    tokens = found.tokens.numpy()
    shares, wanted = (
        np.bincount(tokens.ravel(), minlength=5) / 10_000,
        np.divide(weights, sum(weights)),
    )
    assert (abs(shares - wanted) <= 4 * np.sqrt(wanted * (1 - wanted) / 10_000)).all()
    np.testing.assert_allclose(found.scores.numpy(), np.log(SHARES[tokens]).sum(1), rtol=1e-5)


def test_top_k_keeps_the_first_of_equals():
    found = sample(lambda x, _: (rl.zeros(len(x), 9), None), starts(99), 1, top_k=2)
    assert found.tokens.unique().tolist() == [0, 1]


def test_a_seed_repeats_and_a_generator_leaves_the_global_stream_alone(engine):
    def drawn(generator=None):
        return sample(fixed, starts(2), 20, generator=generator).tokens.tolist()

    rl.manual_seed(1)
    first = drawn()
    rl.manual_seed(1)
    assert drawn(rl.Generator().manual_seed(2)) == drawn(rl.Generator().manual_seed(2)) != first
    assert drawn() == first


@pytest.mark.parametrize("strategy", [greedy, lambda *x, **y: sample(*x, top_k=1, **y)])
def test_rows_end_separately(strategy):
    found = strategy(counting, rl.tensor([[0, 0], [0, 2], [0, 4]]), 10**9, end_token=[5, 3])
    assert found.tokens.tolist() == [[1, 2, 3], [3, 5, 5], [5, 5, 5]]
    assert found.lengths.tolist() == [3, 1, 1]
    assert found.scores[1] == counting(rl.tensor(2), None)[0].log_softmax(0)[3]


def test_the_hook_sees_the_prompt_too_and_may_write_in_place():
    def nothing_twice(tokens, scores):
        return scores.scatter_(1, tokens, -math.inf)

    assert greedy(fixed, rl.tensor([[3]]), 3, rescore=nothing_twice).tokens.tolist() == [[1, 4, 0]]
    with pytest.raises(RuntimeError, match="forbids every choice of new token 4 in row 0"):
        greedy(fixed, rl.tensor([[3]]), 4, rescore=nothing_twice)


def test_no_tokens():
    assert sample(fixed, starts(2), 0).tokens.shape == (2, 0)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"temperature": -1}, ValueError, "temperature"),
        ({"top_k": 0}, ValueError, "top_k must be at least 1"),
        ({"top_p": 0}, ValueError, "top_p"),
        ({"max_new_tokens": -1}, ValueError, "max_new_tokens"),
        ({"end_token": 5}, ValueError, "outside a vocabulary of 5"),
        ({"end_token": "end"}, TypeError, "end_token must be an integer"),
        ({"prompt": [[0]]}, TypeError, "tensor of integers, not list"),
        ({"prompt": rl.zeros(1, 1)}, TypeError, "tensor of integers"),
        ({"prompt": rl.tensor([0])}, ValueError, r"\(batch, length\)"),
        ({"step": lambda x, _: rl.zeros(2, 5)}, TypeError, r"must return \(logits, cache\)"),
        ({"step": lambda x, _: (rl.zeros(1, 2, 5), None)}, ValueError, "was given 2 rows"),
        ({"step": lambda x, _: (rl.zeros(2, 5) / 0, None)}, RuntimeError, "hold NaN"),
        ({"rescore": lambda x, scores: None}, ValueError, "rescore must return"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with pytest.raises(error, match=message):
        sample(**{"step": fixed, "prompt": starts(2), "max_new_tokens": 2, **options})
