"""An error is raised at the call that is to blame, and spoils nothing else."""

import pytest

import rushlight as rl
import rushlight.nn.functional as F

pytestmark = pytest.mark.usefixtures("engine")

HUGE = 1 << 25


def step(w):
    (w * w).sum().backward()
    with rl.no_grad():
        w -= 0.25 * w.grad
    w.grad = None


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda w: w.sum().expand(HUGE, 1) * rl.ones(HUGE), RuntimeError, "out of memory"),
        (lambda w: rl.randn(HUGE, HUGE), RuntimeError, "out of memory"),
        (lambda w: rl.arange(HUGE * HUGE)[5].item(), RuntimeError, "out of memory"),
        (lambda w: rl.ones(HUGE, HUGE).cpu().numpy(), RuntimeError, "out of memory"),
        (lambda w: rl.ones(3).repeat(HUGE * HUGE).cpu().numpy(), RuntimeError, "out of memory"),
        (lambda w: w[rl.tensor([0, 2])], IndexError, "index 2 .* size 2"),
        (lambda w: w[(w * 10).long()], IndexError, "index 20 .* size 2"),
        (lambda w: w.data.__setitem__([0, -3], 0.0), IndexError, "index -3 .* size 2"),
        (lambda w: F.embedding(rl.tensor([0, 3]), rl.ones(3, 2)), IndexError, "3"),
        (lambda w: 5 // (w * 0).long(), RuntimeError, "[Zz]ero"),
        (lambda w: w @ rl.ones(3, 3), RuntimeError, "matmul"),
    ],
)
def test_training_goes_on_after_an_error(mistake, error, message):
    w = rl.tensor([4.0, 8.0], requires_grad=True)
    step(w)
    # The traceback keeps every frame of the failed call alive, as an interactive prompt does.
    with pytest.raises(error, match=message) as caught:
        mistake(w)
    step(w)
    assert w.tolist() == [1, 2]
    assert caught.traceback


def test_a_step_that_runs_out_of_memory_leaves_the_model_as_it_was():
    w = rl.tensor([4.0, 8.0], requires_grad=True)
    optimizer = rl.optim.SGD([w], lr=0.25, momentum=0.5)

    def train(size):
        optimizer.zero_grad()
        batch = rl.ones(size, 1) @ rl.ones(1, size)
        ((batch @ batch).mean() * w @ w).backward()
        optimizer.step()

    train(1)
    with pytest.raises(RuntimeError, match="out of memory"):
        train(1 << 20)
    assert w.tolist() == [2, 4]
    train(1)
    assert w.tolist() == [0, 0]
