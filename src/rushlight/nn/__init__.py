"""Layers, losses and initialisers, with the interface of `torch.nn`."""

from rushlight.nn import (
    attention as attention,
    functional as functional,
    init as init,
    parallel as parallel,
    utils as utils,
)
from rushlight.nn.modules import *
from rushlight.nn.parallel import DataParallel as DataParallel
from rushlight.nn.parameter import (
    Buffer as Buffer,
    Parameter as Parameter,
    UninitializedBuffer as UninitializedBuffer,
    UninitializedParameter as UninitializedParameter,
)
