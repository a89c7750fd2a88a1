"""Image classifiers, with torchvision's names for their parameters."""

from rushlight import _lazy
from rushlight.vision.models.alexnet import *  # noqa: F403
from rushlight.vision.models.resnet import *  # noqa: F403
from rushlight.vision.models.vgg import *  # noqa: F403

__getattr__ = _lazy.submodules(__name__)
