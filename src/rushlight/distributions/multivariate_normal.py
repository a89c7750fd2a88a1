"""The normal distribution of vectors."""

from __future__ import annotations

import math
from collections.abc import Sequence

from rushlight.distributions import constraints
from rushlight.distributions.distribution import Distribution
from rushlight.distributions.utils import lazy_property
from rushlight.tensor import Tensor, factories, random, viewing
from rushlight.tensor.linalg.factoring import cholesky_ex
from rushlight.tensor.linalg.solving import solve_triangular

__all__ = ["MultivariateNormal"]


class MultivariateNormal(Distribution):
    """Gaussian vectors with mean `loc`.

    Give one of the covariance, its inverse, and its lower Cholesky factor, which costs least.
    """

    arg_constraints = {  # noqa: RUF012
        "loc": constraints.real_vector,
        "covariance_matrix": constraints.positive_definite,
        "precision_matrix": constraints.positive_definite,
        "scale_tril": constraints.lower_cholesky,
    }
    support = constraints.real_vector
    has_rsample = True
    _batched = tuple(arg_constraints)

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        forms = zip(
            list(MultivariateNormal.arg_constraints)[1:],
            (covariance_matrix, precision_matrix, scale_tril),
            strict=True,
        )
        given = {name: matrix for name, matrix in forms if matrix is not None}
        if len(given) != 1:
            raise ValueError(
                "MultivariateNormal: give exactly one of covariance_matrix, precision_matrix and "
                "scale_tril"
            )
        name, matrix = given.popitem()
        if loc.dim() < 1 or matrix.dim() < 2:
            raise ValueError(
                f"MultivariateNormal: needs vectors and matrices, not loc {loc._shape} and "
                f"{name} {matrix._shape}"
            )
        batch = viewing.broadcast_shapes(loc._shape[:-1], matrix._shape[:-2])
        self.loc = loc.expand(*batch, -1)
        setattr(self, name, matrix.expand(*batch, -1, -1))
        super().__init__(batch, loc._shape[-1:], validate_args)
        if precision_matrix is not None:
            # With the order reversed, the factor is an upper U with precision U U^T.
            matrix = _inverse(self._factor(matrix.flip(-2, -1)).flip(-2, -1).mT)
        elif covariance_matrix is not None:
            matrix = self._factor(matrix)
        # A factor that the whole batch shares is inverted only once.
        self._unbroadcasted_scale_tril: Tensor = matrix

    @lazy_property
    def scale_tril(self) -> Tensor:
        return self._for_batch(self._unbroadcasted_scale_tril)

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        factor = self._unbroadcasted_scale_tril
        return self._for_batch(factor @ factor.mT)

    @lazy_property
    def precision_matrix(self) -> Tensor:
        inverse = _inverse(self._unbroadcasted_scale_tril)
        return self._for_batch(inverse.mT @ inverse)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return (self._unbroadcasted_scale_tril**2).sum(-1).expand(self._extended_shape())

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        noise = random.randn(shape, dtype=self.loc.dtype, device=self.loc.device)
        return self.loc + _times(self._unbroadcasted_scale_tril, noise)

    def log_prob(self, value: Tensor) -> Tensor:
        z = self._whitened(self._checked(value) - self.loc)
        return -0.5 * ((z * z).sum(-1) + z._shape[-1] * math.log(math.tau)) - self._log_volume()

    def entropy(self) -> Tensor:
        standard: float = 0.5 * self._event_shape[0] * (1 + math.log(math.tau))
        return (standard + self._log_volume()).expand(self._batch_shape)

    def _factor(self, matrix: Tensor) -> Tensor:
        return cholesky_ex(matrix, check_errors=not self._validate_args).L

    def _for_batch(self, matrix: Tensor) -> Tensor:
        return matrix.expand(*self._batch_shape, -1, -1)

    def _whitened(self, deviation: Tensor) -> Tensor:
        return _times(_inverse(self._unbroadcasted_scale_tril), deviation)

    def _log_volume(self) -> Tensor:
        """Half the logarithm of the covariance's determinant."""
        return self._unbroadcasted_scale_tril.diagonal(0, -2, -1).log().sum(-1)


def _inverse(lower: Tensor) -> Tensor:
    identity = factories.eye(lower.size(-1), dtype=lower.dtype, device=lower.device)
    return solve_triangular(lower, identity, upper=False)


def _times(matrices: Tensor, vectors: Tensor) -> Tensor:
    return (vectors.unsqueeze(-2) @ matrices.mT).squeeze(-2)
