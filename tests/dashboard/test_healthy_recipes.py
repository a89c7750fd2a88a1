"""No finding is raised on a recipe that is learning. The models are narrow, to be quick."""

import numpy as np
import pytest

from rushlight.dashboard._catalog import Catalog
from rushlight.dashboard._findings import verdict_on
from rushlight.train import Trainer


def table(rng):
    x = rng.normal(size=(500, 3))
    kinds = np.where(x @ [1, -2, 0.5] + rng.normal(size=500) > 0, "yes", "no")
    return "a,b,c,kind\n" + "".join(
        f"{a},{b},{c},{y}\n" for (a, b, c), y in zip(x, kinds, strict=True)
    )


def ratings(rng):
    users, items = rng.normal(size=(2, 60, 2))
    stars = (3 + users[:, :1] / 2 + users @ items.T / 2 + rng.normal(0, 0.3, (60, 60))).clip(1, 5)
    return "user,item,rating\n" + "".join(
        f"u{u},i{i},{x:.1f}\n" for (u, i), x in np.ndenumerate(stars)
    )


def text(rng):
    words = ["the", "quick", "brown", "fox", "jumps", "over", "a", "lazy", "dog.\n"]
    return " ".join(rng.choice(words, 1200))


CHECKS = {
    "nan_loss",
    "exploding_gradients",
    "vanishing_gradients",
    "high_ratio",
    "overfitting",
    "stalled",
}
TEXT = {"config_args": "width=32,layers=1,context=8", "batch_size": 8, "num_passes": 3}
RECIPES = {
    "mlp": (table, {"target": "kind", "num_passes": 15}),
    "recommender": (ratings, {"batch_size": 128}),
    "cnn": (None, {"config_args": "size=8"}),
    "resnet": (None, {"config_args": "size=8,architecture=resnet8", "num_passes": 3}),
    "lstm": (text, TEXT),
    "gpt": (text, TEXT),
}


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_healthy_recipe_has_no_findings(recipe, tmp_path):
    write, flags = RECIPES[recipe]
    if write:
        (data := tmp_path / "data.txt").write_text(write(np.random.default_rng(0)))
        flags = flags | {"data": data}
    Trainer(recipe, save_dir=(folder := tmp_path / "run"), **flags).train()
    findings, judged = verdict_on(Catalog(folder).file("."), 0)
    assert findings == []
    assert set(judged) - {"dead_units"} == CHECKS  # which some have no ReLU for
