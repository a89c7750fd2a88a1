"""The loss modules against PyTorch's, over their options."""

import importlib

import numpy as np
import pytest
import torch

import rushlight as rl
from tests.nn.twins import assert_close, assert_same_error, assert_same_step, build, normal, twins

A, B, C = (normal(5, 6, seed=seed) for seed in range(3))
CHANCES, SIGNS = 0.05 + np.abs(A) % 0.9, np.sign(C).astype("int64")
CLASSES = np.array([0, 5, 2, 2, 1])
LISTS = np.array([[3, 0, -1, 1, 1, 1], [5, -1, 0, 0, 0, 0]])
WEIGHT = "weight=fw.tensor([1., 2., .5, 1., 3., 1.])"

#: The options stop short of the closing bracket, so that a reduction can follow.
CASES = {
    "BCELoss(": [CHANCES, CHANCES[::-1].copy()],
    f"BCELoss({WEIGHT},": [CHANCES, CHANCES[::-1].copy()],
    "KLDivLoss(": [A, CHANCES],
    "KLDivLoss(log_target=True,": [A, B],
    "SmoothL1Loss(beta=0.7,": [A, B],
    "SmoothL1Loss(beta=0,": [A, B],
    "HuberLoss(delta=0.7,": [A, B],
    "PoissonNLLLoss(": [A, CHANCES * 4],
    "PoissonNLLLoss(False, True, eps=0.1,": [CHANCES, np.abs(B) * 4],
    "GaussianNLLLoss(full=True, eps=0.3,": [A, B, CHANCES],
    "MarginRankingLoss(0.5,": [A, B, SIGNS],
    "CosineEmbeddingLoss(-0.2,": [A, B, SIGNS[:, 0]],
    "HingeEmbeddingLoss(0.5,": [A, SIGNS],
    "SoftMarginLoss(": [A, SIGNS],
    f"MultiLabelSoftMarginLoss({WEIGHT},": [A, CHANCES],
    "MultiLabelMarginLoss(": [A[:2], LISTS],
    "MultiMarginLoss(": [A, CLASSES],
    f"MultiMarginLoss(2, 0.5, {WEIGHT},": [A, CLASSES],
    "TripletMarginLoss(": [A, B, C],
    "TripletMarginLoss(2.0, 1.5, 0.1, True,": [A, B, C],
    "TripletMarginWithDistanceLoss(": [A, B, C],
    "TripletMarginWithDistanceLoss(distance_function=CosineSimilarity(), margin=.5, swap=True,": [
        A,
        B,
        C,
    ],
}
ADAPTIVE = "AdaptiveLogSoftmaxWithLoss(6, 9, [2, 5, 8], div_value=1.5, head_bias=True)"

pytestmark = pytest.mark.filterwarnings("ignore:reduction. 'mean' divides")


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("options", CASES)
def test_values_gradients_and_settings(options, reduction):
    ours, theirs = twins(f"{options} reduction={reduction!r})")
    assert_same_step(ours, theirs, *CASES[options])
    assert repr(ours) == repr(theirs)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    for name, value in vars(theirs).items():
        assert name.startswith("_") or getattr(ours, name) == value


@pytest.mark.parametrize("flags", ["size_average=False", "reduce=False", "reduce=True"])
def test_older_flags_warn_and_override_the_reduction(flags):
    source = f"KLDivLoss({flags}, reduction='batchmean')"
    with pytest.warns(UserWarning, match="size_average and reduce are deprecated; pass"):
        ours, theirs = twins(source)
    assert_same_step(ours, theirs, A, CHANCES)


def test_every_loss_is_where_pytorch_keeps_it():
    module = importlib.import_module("rushlight.nn.modules.loss")
    for name in set(torch.nn.modules.loss.__all__) & set(dir(rl.nn)):
        assert issubclass(getattr(module, name), module._Loss)


@pytest.mark.parametrize("arrays", [(A, np.array([0, 8, 2, 4, 1])), (A[0], np.array(6))])
def test_adaptive_softmax(arrays):
    assert_same_step(*twins(ADAPTIVE), *arrays)


def test_adaptive_softmax_over_all_classes(engine):
    ours, theirs = twins(ADAPTIVE)
    assert repr(ours) == repr(theirs)
    assert_same_step(ours, theirs, A, call=lambda layer, x: (layer.log_prob(x), layer.predict(x)))


def test_adaptive_softmax_captured():
    layer = twins(ADAPTIVE)[0]
    captured = rl.capture(lambda x, y: layer(x, y).output)
    for seed in range(5):
        inputs = rl.tensor(A), rl.tensor(np.random.default_rng(seed).integers(0, 9, 5))
        assert_close(captured(*inputs), layer(*inputs).output)


@pytest.mark.parametrize(
    "source",
    [
        "MultiMarginLoss(3)",
        "MultiMarginLoss(weight=fw.ones(2, 2))",
        "TripletMarginLoss(0)",
        "TripletMarginWithDistanceLoss(margin=-1)",
        "HuberLoss('most')(fw.ones(2), fw.ones(2))",
        "BCELoss()(fw.ones(2) * 2, fw.ones(2))",
        "BCELoss()(fw.ones(2, 1), fw.ones(2))",
        "AdaptiveLogSoftmaxWithLoss(6, 9, [])",
        "AdaptiveLogSoftmaxWithLoss(6, 9, [3, 9])",
        "AdaptiveLogSoftmaxWithLoss(6, 9, [4, 3])",
        f"{ADAPTIVE}(fw.ones(2, 6), fw.tensor([1, 9]))",
        f"{ADAPTIVE}(fw.ones(3, 6), fw.tensor([1, 2]))",
    ],
)
def test_errors(source):
    assert_same_error(lambda framework: build(source, framework))
