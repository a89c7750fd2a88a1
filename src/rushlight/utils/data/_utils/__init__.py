"""A private package of PyTorch's that scripts import from all the same."""

from rushlight.utils.data._utils import collate as collate
