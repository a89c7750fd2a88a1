"""Layers and losses as functions, with the interface of `torch.nn.functional`."""

from rushlight.nn._exports import list_exports as _list_exports
from rushlight.nn.functional.activation import *
from rushlight.nn.functional.adaptive_pooling import *
from rushlight.nn.functional.attention import *
from rushlight.nn.functional.convolution import *
from rushlight.nn.functional.ctc import *
from rushlight.nn.functional.distance import *
from rushlight.nn.functional.dropouts import *
from rushlight.nn.functional.embeddings import *
from rushlight.nn.functional.linear import *
from rushlight.nn.functional.loss import *
from rushlight.nn.functional.margin_loss import *
from rushlight.nn.functional.multihead import *
from rushlight.nn.functional.normalization import *
from rushlight.nn.functional.patches import *
from rushlight.nn.functional.pooling import *
from rushlight.nn.functional.regression_loss import *
from rushlight.nn.functional.resizing import *
from rushlight.nn.functional.sampling import *
from rushlight.tensor.padding import pad as pad

_list_exports(globals())
