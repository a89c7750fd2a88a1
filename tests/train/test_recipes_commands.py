import numpy as np
import onnxruntime
import pytest

import rushlight as rl
from idx_files import write_dataset
from rushlight.train import JobError, Trainer

SMALL = {
    "mlp": "width=8",
    "recommender": "width=2",
    "cnn": "size=8,augment=true",
    "resnet": "architecture=resnet8,size=8",
    "lstm": "width=8,context=4",
    "gpt": "width=8,layers=1,context=4",
}


@pytest.mark.parametrize(
    "job", [pytest.param(x, marks=[pytest.mark.long] if x == "resnet" else []) for x in SMALL]
)
def test_gradients_timing_and_export(job, tmp_path):
    rows = "".join(f"u{n % 3},i{n % 4},{n % 7 / 2}\n" for n in range(40))
    (data := tmp_path / "a.csv").write_text(f"user,item,rating\n{rows}")
    flags = {"num_passes": 1, "num_steps": 1, "batch_size": 9, "config_args": SMALL[job]}
    data = write_dataset(tmp_path, 18, 9) if job in ("cnn", "resnet") else data
    trainer = Trainer(job, data=data, target="rating", output=tmp_path / "a.onnx", **flags)
    assert {each.passed for each in trainer.checkgrad()} == {True}
    trainer.time()
    model = trainer.train().model.eval()
    session = onnxruntime.InferenceSession(trainer.export())
    kinds = {"tensor(float)": "float32", "tensor(uint8)": "uint8", "tensor(int64)": "int64"}
    inputs = {x.name: np.ones((3, *x.shape[1:]), kinds[x.type]) for x in session.get_inputs()}
    expected = model(*map(rl.tensor, inputs.values())).detach().numpy()
    np.testing.assert_allclose(session.run(None, inputs)[0], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("job", "arguments"),
    [("mlp", "width=0"), ("gpt", "heads=3"), ("cnn", "dropout=1"), ("lstm", "encoding=none")],
)
def test_arguments_are_checked(job, arguments):
    with pytest.raises(JobError, match=r"--config-args: \w+ must be"):
        Trainer(job, config_args=arguments).train()
