"""Layers, losses and initialisers, with the interface of `torch.nn`."""

from rushlight.nn import functional as functional, init as init, utils as utils
from rushlight.nn.modules import *
from rushlight.nn.parameter import Parameter as Parameter
