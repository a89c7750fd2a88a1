"""Beam search, against trying every sequence and against a search without any cache."""

import itertools
import math
from collections import namedtuple

import numpy as np
import pytest

import rushlight as rl
from rushlight import nn
from rushlight.decoding import beam_search, greedy

VOCABULARY = 3


class Table:
    """A model whose logits depend on the last three tokens. Its cache is a code for those."""

    def __init__(self, seed, vocabulary=VOCABULARY):
        self.base, self.calls = vocabulary, 0
        self.logits = np.random.default_rng(seed).normal(0, 2, (vocabulary**3, vocabulary))

    def __call__(self, tokens, code):
        self.calls += 1
        code = tokens.new_zeros(len(tokens)) if code is None else code
        for column in tokens.T:
            code = (code * self.base + column) % self.base**3
        return rl.tensor(self.logits)[code], code

    def log_probability(self, prompt, sequence):
        code, total = 0, 0.0
        for place, token in enumerate([*prompt, *sequence]):
            if place >= len(prompt):
                total += self.logits[code, token] - np.logaddexp.reduce(self.logits[code])
            code = (code * self.base + token) % self.base**3
        return total


def every_sequence(limit, ends):
    for length in range(1, limit + 1):
        for each in itertools.product(range(VOCABULARY), repeat=length):
            if ends.isdisjoint(each[:-1]) and (length == limit or each[-1] in ends):
                yield list(each)


def plain_beams(model, prompt, limit, width, end):
    """What ends among the best `width` is finished, and the best `width` others go on."""
    beams, finished = [[]], []
    for length in range(1, limit + 1):
        longer = [[*beam, token] for beam in beams for token in range(model.base)]
        longer.sort(key=lambda each: -model.log_probability(prompt, each))
        finished += [each for each in longer[:width] if each[-1] == end or length == limit]
        beams = [each for each in longer if each[-1] != end][:width]
    return finished


def assert_finds(found, row, sequences, score):
    wanted = sorted(sequences, key=score, reverse=True)[: found.scores.shape[1]]
    pairs = zip(found.tokens[row].tolist(), found.lengths[row].tolist(), strict=True)
    assert [tokens[:length] for tokens, length in pairs] == wanted
    np.testing.assert_allclose(found.scores[row].tolist(), list(map(score, wanted)))


@pytest.mark.parametrize("penalty", [0, 0.6, 1, 2, -0.5])
@pytest.mark.parametrize("ends", [set(), {0}, {0, 2}], ids=str)
def test_a_wide_search_finds_what_trying_everything_does(ends, penalty):
    prompts = [[1, 2], [2, 0], [0, 1]]
    for seed in range(3):
        model = Table(seed)
        options = {"end_token": ends, "length_penalty": penalty, "width": 81, "n_best": 4}
        found = beam_search(model, rl.tensor(prompts), 4, **options)
        for row, prompt in enumerate(prompts):

            def score(sequence, model=model, prompt=prompt):
                return model.log_probability(prompt, sequence) / len(sequence) ** penalty

            assert_finds(found, row, every_sequence(4, ends), score)


@pytest.mark.parametrize("penalty", [0, 1, -0.5])
@pytest.mark.parametrize("width", [2, 3, 7])
def test_a_narrow_search_treats_each_prompt_alone_and_loses_nothing_by_stopping(width, penalty):
    model, prompts = Table(width, vocabulary=5), [[1], [2], [3], [4]]
    options = {"end_token": 0, "length_penalty": penalty, "width": width, "n_best": 2}
    found = beam_search(model, rl.tensor(prompts), 9, **options)
    for row, prompt in enumerate(prompts):

        def score(sequence, prompt=prompt):
            return model.log_probability(prompt, sequence) / len(sequence) ** penalty

        assert_finds(found, row, plain_beams(model, prompt, 9, width, 0), score)


def test_it_stops_once_no_beam_can_do_better():
    model = Table(0)
    beam_search(model, rl.tensor([[1]]), 10**9, end_token=0, length_penalty=0)
    assert model.calls < 20


def test_one_beam_without_a_penalty_is_greedy():
    prompts = rl.tensor([[0], [1], [2]])
    found = beam_search(Table(1), prompts, 7, width=1, length_penalty=0)
    for ours, theirs in zip(found, greedy(Table(1), prompts, 7), strict=True):
        assert rl.allclose(ours[:, 0], theirs)


def test_the_hook_forbids_repeats_and_its_late_bonus_is_not_missed():
    def rescore(tokens, scores):
        scores = scores.scatter(1, tokens[:, -1:], -math.inf)
        return scores + 50 if tokens.shape[1] == 5 else scores

    model = Table(2)
    options = {"end_token": 0, "length_penalty": 0, "width": 9, "n_best": 2}
    found = beam_search(model, rl.tensor([[1]]), 5, rescore=rescore, **options)
    allowed = [x for x in every_sequence(5, {0}) if all(np.diff([1, *x]))]
    assert_finds(found, 0, allowed, lambda x: model.log_probability([1], x) + 50 * (len(x) == 5))


def test_sequences_that_do_not_exist_are_empty():
    def only_the_end(tokens, scores):
        return scores.masked_fill(rl.arange(VOCABULARY) != 2, -math.inf)

    found = beam_search(Table(0), rl.tensor([[1]]), 9, end_token=2, rescore=only_the_end, n_best=2)
    assert found.tokens.tolist() == [[[2], [2]]]
    assert found.lengths.tolist() == [[1, 0]]
    assert found.scores[0, 1].item() == -math.inf


def test_an_lstm_state_follows_its_beam(engine):
    rl.manual_seed(0)
    table, lstm, head = nn.Embedding(6, 8), nn.LSTM(8, 8, batch_first=True), nn.Linear(8, 6)

    def step(tokens, state):
        output, state = lstm(table(tokens), state)
        return head(output) * 8, state

    def from_scratch(tokens, seen):
        seen = tokens if seen is None else rl.cat([seen, tokens], 1)
        return step(seen, None)[0], seen

    prompts, options = rl.tensor([[1, 2], [3, 4]]), {"width": 3, "n_best": 3, "end_token": 0}
    found = beam_search(step, prompts, 4, batch_axis=1, **options)
    wanted = beam_search(from_scratch, prompts, 4, **options)
    assert found.tokens.device == prompts.device
    assert found.tokens.tolist() == wanted.tokens.tolist()
    assert rl.allclose(found.scores, wanted.scores, atol=1e-5)
    assert not found.scores.requires_grad


def test_any_nesting_is_reordered():
    class Box:
        def __init__(self, code):
            self.code = code

        def index_select(self, axis, rows):
            return Box(self.code.index_select(axis, rows))

    model, shared, state = Table(3), rl.ones(7), namedtuple("State", "rows columns")

    def step(tokens, cache):
        if cache is not None:
            (rows, columns), (box, *rest) = cache["state"], cache["more"]
            assert rows.tolist() == columns[0].tolist() == box.code.tolist()
            assert cache["shared"] is shared
            assert rest == [None, "name", 3, 0.5]
        logits, code = model(tokens, cache and rows)
        more = [Box(code), None, "name", 3, rl.tensor(0.5)]
        return logits, {"state": state(code, code[None]), "shared": shared, "more": more}

    prompts, axes = rl.tensor([[1], [2]]), {"more": 0, "state": (0, -1), "shared": None}
    found = beam_search(step, prompts, 5, batch_axis=axes)
    assert found.tokens.tolist() == beam_search(model, prompts, 5).tokens.tolist()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"width": 0}, ValueError, "width must be at least 1"),
        ({"width": 2.0}, TypeError, "width must be an integer"),
        ({"n_best": 5}, ValueError, "n_best=5 needs a width"),
        ({"length_penalty": math.nan}, ValueError, "must be finite"),
        ({"cache": rl.zeros(1, 2, 8)}, ValueError, r"shape \(1, 2, 8\).*set batch_axis"),
        ({"cache": [object()]}, TypeError, "cannot reorder the object"),
        ({"cache": [1, 2], "batch_axis": (0,)}, ValueError, "does not nest"),
        ({"cache": {"a": 1}, "batch_axis": {"b": 0}}, ValueError, "does not nest"),
        ({"cache": rl.zeros(2), "batch_axis": [0]}, ValueError, "does not nest"),
    ],
)
def test_bad_options_are_named(options, error, message):
    with pytest.raises(error, match=message):
        beam_search(
            lambda x, cache: (rl.zeros(len(x), 3), cache), rl.tensor([[1], [2]]), 3, **options
        )
