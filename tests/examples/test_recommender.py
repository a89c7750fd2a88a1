"""The recommender beats each film's mean rating on ratings that it has not seen."""

import numpy as np
import pytest

from examples import recommender


def test_on_movielens():
    baseline, errors = recommender.main(["--epochs", "2", "--width", "8"])
    assert baseline == pytest.approx(1.0, abs=0.03)
    assert errors[-1] < baseline - 0.05


def test_on_a_file_whose_ids_are_text(tmp_path):
    rng = np.random.default_rng(0)
    kindness = rng.uniform(1, 5, 10)
    lines = [f"{kindness[u]},user {u},film {f}" for u, f in rng.integers(10, size=(400, 2))]
    (path := tmp_path / "ratings.csv").write_text("\n".join(["rating,userId,movieId", *lines]))
    baseline, errors = recommender.main([str(path), "--batch-size", "40"])
    assert errors[-1] < baseline / 2


def test_a_file_without_the_columns_is_refused(tmp_path):
    (path := tmp_path / "ratings.csv").write_text("1,2,3\n" * 20)
    with pytest.raises(SystemExit, match="userId,movieId,rating"):
        recommender.main([str(path)])
