"""`DataParallel`, which runs the whole batch on one device."""

import warnings

import rushlight as rl
from rushlight import nn
from rushlight.nn.parallel import DataParallel, data_parallel
from tests.nn.twins import assert_close


def test_it_wraps_the_module():
    model = DataParallel(layer := nn.Linear(2, 1), device_ids=[0])
    x = rl.ones(3, 2, device=layer.weight.device)
    assert list(model.state_dict()) == ["module.weight", "module.bias"]
    assert_close(model(input=x), layer(x))


def test_inputs_and_outputs_are_moved(device):
    layer, x = nn.Bilinear(2, 2, 1), rl.randn(3, 2, requires_grad=True)
    expected = layer(x, x)
    model = DataParallel(layer, [device], output_device="cpu")
    output = model(x, input2=x)
    assert (str(layer.weight.device), output.is_cpu) == (device, True)
    assert_close(output, expected)
    assert_close(*(rl.autograd.grad(y.sum(), x)[0] for y in (output, expected)))


def test_several_devices_give_one_warning():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        outputs = [data_parallel(nn.ReLU(), -rl.ones(1), ["cpu", "cpu"]) for _ in range(3)]
    assert [each.item() for each in outputs] == [0, 0, 0]
    assert ["not split" in str(each.message) for each in caught] == [True]
