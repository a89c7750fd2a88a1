"""After Ctrl-C at any moment, the process goes on and gives right results."""

import pytest

from support.children import python


def assert_survives(scenario, trials):
    assert int(python("-m", "support.interrupted", scenario, trials)) > trials // 50


@pytest.mark.parametrize("scenario", ["training", "recording", "replaying", "writing"])
@pytest.mark.usefixtures("engine")
def test_during_a_step(scenario):
    assert_survives(scenario, 600)


@pytest.mark.parametrize(("scenario", "trials"), [("compiling", 100), ("starting", 25)])
def test_during_compilation(scenario, trials):
    assert_survives(scenario, trials)
