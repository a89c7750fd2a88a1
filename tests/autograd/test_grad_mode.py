import pytest

import rushlight as rl


def test_modes_nest_and_survive_errors():
    w = rl.ones(1, requires_grad=True)
    with pytest.raises(KeyError), rl.no_grad():  # noqa: PT012
        with rl.enable_grad():
            assert (w * 2).requires_grad
        assert not (w * 2).requires_grad
        raise KeyError
    assert rl.is_grad_enabled()


@pytest.mark.parametrize(
    "decorator", [lambda: rl.no_grad, rl.no_grad, lambda: rl.set_grad_enabled(False)]
)
def test_as_a_decorator(decorator):
    @decorator()
    def mode(depth):
        """Its docstring."""
        return mode(depth - 1) if depth else rl.is_grad_enabled()

    assert rl.is_grad_enabled()
    assert (mode(2), mode.__doc__, rl.is_grad_enabled()) == (False, "Its docstring.", True)


def test_a_decorated_generator_has_the_mode_only_while_it_runs():
    @rl.no_grad()
    def modes():
        received = yield rl.is_grad_enabled()
        yield received, rl.is_grad_enabled()

    generator = modes()
    assert (next(generator), rl.is_grad_enabled()) == (False, True)
    assert generator.send("sent") == ("sent", False)
    generator.close()
    assert rl.is_grad_enabled()


def test_set_grad_enabled_acts_at_once_and_as_a_block():
    with rl.set_grad_enabled(False):
        assert not rl.is_grad_enabled()
        rl.set_grad_enabled(True)
        assert rl.is_grad_enabled()
        rl.set_grad_enabled(False)
    assert rl.is_grad_enabled()
