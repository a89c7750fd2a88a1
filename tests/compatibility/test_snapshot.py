import pkgutil
import warnings

import pytest

import rushlight as rl
from scripts import snapshot, surface


@pytest.fixture(scope="module")
def current():
    return snapshot.current()


def test_every_name_signature_flag_and_route_still_holds(current):
    recorded = snapshot.recorded()
    assert snapshot.broken(recorded, current) == []
    if news := snapshot.added(recorded, current):
        warnings.warn(f"`make generated` records what is new: {news}", stacklevel=1)


def test_every_module_that_rushlight_exports_is_covered():
    named = {getattr(rl, each.name, None) for each in pkgutil.iter_modules(rl.__path__)}
    exported = {each for each in named if getattr(each, "__name__", "")[10:] in rl.__all__}
    assert rl.nn in exported
    assert exported <= set(surface.modules())


@pytest.mark.parametrize(
    "name",
    ["rushlight.cat", "rushlight.Tensor.backward", "command train --resume", "route /api/series"],
)
def test_a_removal_is_caught(current, name, monkeypatch):
    monkeypatch.delattr(rl.Tensor, "backward")
    without = {key: each for key, each in current.items() if key != name}
    assert snapshot.broken(current, without) == [f"{name} is gone"]


def test_a_method_may_move_to_a_base_class(current):
    assert snapshot.broken({"rushlight.nn.ReLU.train": ["self", "mode=True"]}, current) == []


@pytest.mark.parametrize(
    ("new", "holds"),
    [
        ("x, dim=0, *, out=None", True),
        ("x, dim=0, keep=False, *, out=None", True),
        ("x, dim=0, *, mode=None, out=None", True),
        ("x, dim=0, out=None", True),
        ("x, dim=1, *, out=None", False),
        ("input, dim=0, *, out=None", False),
        ("x, keep=False, dim=0, *, out=None", False),
        ("x, *, dim=0, out=None", False),
        ("x, dim=0", False),
        ("x, dim=0, *, mode, out=None", False),
        ("x, /, dim=0, *, out=None", False),
    ],
)
def test_a_signature_may_only_gain_options(new, holds):
    old = {"f": ["x", "dim=0", "*", "out=None"]}
    assert (snapshot.broken(old, {"f": new.split(", ")}) == []) is holds
