"""The reference convolutional network, on IDX files."""

from collections.abc import Mapping
from typing import Any, ClassVar

from rushlight import nn, optim
from rushlight.tensor import Tensor
from rushlight.train._cnn import reference_cnn
from rushlight.train._dataset import SAMPLE_FOLDER, DatasetError, load_dataset
from rushlight.train._errors import JobError
from rushlight.train._job import Data, Job, Source


class Cnn(Job):
    defaults: ClassVar = {
        "capture": True,
        "num_passes": 3,
        "learning_rate_schedule": "linear",
        "warmup": 0.05,
    }
    classes = range(10)

    def data(self, source: Source) -> Data:
        try:
            found = load_dataset(source.path or SAMPLE_FOLDER)
        except DatasetError as error:
            raise JobError(str(error)) from None
        source.report(f"{len(found.train):,} training and {len(found.test):,} test images")
        return Data(found.train.batch(slice(None)), test=found.test.batch(slice(None)))

    def model(self) -> nn.Module:
        return reference_cnn()

    def optimizer(self, model: nn.Module) -> optim.Optimizer:
        return optim.Adam(model.parameters(), lr=3e-3)

    def metrics(self, output: Any, target: Any) -> Mapping[str, Tensor]:
        return {"accuracy": (output.argmax(1) == target).float().mean()}
