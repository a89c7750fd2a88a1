"""The public names for factories and random numbers."""

from rushlight.tensor import (
    distributions as _distributions,
    factories as _factories,
    legacy as _legacy,
    older as _older,
    random as _random,
    strided_factories as _strided,
)
from rushlight.tensor.buffers import (
    asarray as asarray,
)
from rushlight.tensor.calling import public as _public
from rushlight.tensor.distributions import (
    multinomial as multinomial,
    normal as normal,
    poisson as poisson,
)
from rushlight.tensor.factories import (
    arange as arange,
    as_tensor as as_tensor,
    empty as empty,
    empty_like as empty_like,
    eye as eye,
    full as full,
    full_like as full_like,
    ones as ones,
    ones_like as ones_like,
    scalar_tensor as scalar_tensor,
    tensor as tensor,
    zeros as zeros,
    zeros_like as zeros_like,
)
from rushlight.tensor.generators import (
    Generator as Generator,
    default_generator as default_generator,
    get_rng_state as get_rng_state,
    initial_seed as initial_seed,
    manual_seed as manual_seed,
    seed as seed,
    set_rng_state as set_rng_state,
)
from rushlight.tensor.legacy import (
    set_default_tensor_type as set_default_tensor_type,
    typename as typename,
)
from rushlight.tensor.older import (
    range as range,
)
from rushlight.tensor.random import (
    bernoulli as bernoulli,
    rand as rand,
    rand_like as rand_like,
    randint as randint,
    randint_like as randint_like,
    randn as randn,
    randn_like as randn_like,
    randperm as randperm,
)
from rushlight.tensor.spacing import (
    linspace as linspace,
    logspace as logspace,
    tril_indices as tril_indices,
    triu_indices as triu_indices,
)
from rushlight.tensor.strided_factories import (
    empty_permuted as empty_permuted,
    empty_strided as empty_strided,
)
from rushlight.tensor.windows import (
    bartlett_window as bartlett_window,
    blackman_window as blackman_window,
    hamming_window as hamming_window,
    hann_window as hann_window,
    kaiser_window as kaiser_window,
)

BFloat16Tensor = _legacy.tensor_type("BFloat16Tensor")
BoolTensor = _legacy.tensor_type("BoolTensor")
ByteTensor = _legacy.tensor_type("ByteTensor")
CharTensor = _legacy.tensor_type("CharTensor")
DoubleTensor = _legacy.tensor_type("DoubleTensor")
FloatTensor = _legacy.tensor_type("FloatTensor")
HalfTensor = _legacy.tensor_type("HalfTensor")
IntTensor = _legacy.tensor_type("IntTensor")
LongTensor = _legacy.tensor_type("LongTensor")
ShortTensor = _legacy.tensor_type("ShortTensor")


class _Methods:
    new_full = _public(_factories.new_full)
    new_zeros = _public(_factories.new_zeros)
    new_ones = _public(_factories.new_ones)
    new_empty = _public(_factories.new_empty)
    new_empty_strided = _public(_strided.new_empty_strided)
    new_tensor = _public(_factories.new_tensor)
    new = _legacy.new
    type = _legacy.type_
    apply_ = _older.apply_
    resize = _older.resize
    set_ = _older.set_

    uniform_ = _random.uniform_
    normal_ = _random.normal_
    bernoulli_ = _random.bernoulli_
    bernoulli = _random.bernoulli
    random_ = _random.random_
    cauchy_ = _distributions.cauchy_
    exponential_ = _distributions.exponential_
    geometric_ = _distributions.geometric_
    log_normal_ = _distributions.log_normal_
    multinomial = _distributions.multinomial
