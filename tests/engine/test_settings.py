import pytest

import rushlight as rl
from rushlight.backends.interface import built
from rushlight.settings import Settings


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("engine", "interpreted", "interpreted"),
        ("eager", "1", True),
        ("debug", "off", False),
        ("threads", "3", 3),
        ("flush_denormals", "True", True),
        ("cache_dir", "off", None),
        ("disabled_cpu_features", "avx512, FMA", ("avx512", "fma")),
    ],
)
def test_a_variable_presets_each_setting(monkeypatch, name, text, value):
    monkeypatch.setenv(f"RUSHLIGHT_{name.upper()}", text)
    assert getattr(Settings(), name) == value


@pytest.mark.parametrize(("name", "text"), [("engine", "fast"), ("threads", "-1"), ("eager", "2")])
def test_a_bad_value_is_refused_by_name(monkeypatch, name, text):
    with pytest.raises(ValueError, match=f"settings.{name} cannot be"):
        setattr(rl.settings, name, text)
    monkeypatch.setenv(f"RUSHLIGHT_{name.upper()}", text)
    with pytest.raises(ValueError, match=f"RUSHLIGHT_{name.upper()} cannot be"):
        Settings()


def test_a_misspelt_setting_is_refused():
    with pytest.raises(AttributeError, match="did you mean 'threads'"):
        rl.settings.thread = 2


def test_override_restores_after_an_error():
    before = repr(rl.settings)
    with pytest.raises(ValueError), rl.settings.override(eager=True, engine="fast"):
        pass
    assert repr(rl.settings) == before


@pytest.mark.parametrize(
    ("choice", "size", "compiles"),
    [
        ("auto", 7, False),
        ("auto", 70_001, True),
        ("interpreted", 70_003, False),
        ("compiled", 9, True),
    ],
)
def test_auto_compiles_all_but_tiny_graphs(choice, size, compiles):
    rl.synchronize()
    before = built["schedules"]
    with rl.settings.override(engine=choice):
        x = rl.ones(size)
        for _ in range(size % 10):  # a structure that has no schedule yet
            x = (x.neg().abs() + 1).floor().clamp(max=1).trunc()
        assert x.sum().item() == size
    assert (built["schedules"] > before) == compiles
