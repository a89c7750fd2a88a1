"""The public names for products and linear algebra."""

from rushlight.tensor import (
    contraction as _contraction,
    in_place as _in_place,
    positional_factor as _factor,
    products as _products,
)
from rushlight.tensor.autocasting import narrowed as _narrowed
from rushlight.tensor.calling import public as _public
from rushlight.tensor.contraction import einsum as einsum, inner as inner
from rushlight.tensor.distances import cdist as cdist
from rushlight.tensor.operators import between_tensors as _between_tensors, reflected as _reflected
from rushlight.tensor.products import (
    addmv as addmv,
    addr as addr,
    cross as cross,
    dot as dot,
    kron as kron,
    mv as mv,
    outer as outer,
    vdot as vdot,
)

ger = outer
matmul = _narrowed(_products.matmul)
mm = _narrowed(_products.mm)
bmm = _narrowed(_products.bmm)
addmm = _narrowed(_products.addmm)
addbmm = _narrowed(_products.addbmm)
baddbmm = _narrowed(_products.baddbmm)
tensordot = _narrowed(_contraction.tensordot)


class _Methods:
    matmul = matmul
    mm = mm
    bmm = bmm
    mv = _products.mv
    dot = _products.dot
    outer = ger = _products.outer
    inner = _contraction.inner
    vdot = _products.vdot
    kron = _products.kron
    cross = _public(_products.cross)

    addmm = _factor.accepted(addmm, "beta alpha", 3)
    addmv = _products.addmv
    addr = _products.addr
    addbmm = addbmm
    baddbmm = baddbmm

    addmm_ = _factor.accepted(_in_place.variant(_products.addmm), "beta alpha", 3)
    addmv_ = _in_place.variant(_products.addmv)
    addr_ = _in_place.variant(_products.addr)
    addbmm_ = _in_place.variant(_products.addbmm)
    baddbmm_ = _in_place.variant(_products.baddbmm)

    __matmul__ = _between_tensors(matmul)
    __rmatmul__ = _reflected(matmul)
