"""The public names for reductions, cumulative ops and sorting."""

from rushlight.tensor import (
    calculus as _calculus,
    covariance as _covariance,
    cumulative as _cumulative,
    distinct as _distinct,
    histograms as _histograms,
    in_place as _in_place,
    norms as _norms,
    ordering as _ordering,
    ranks as _ranks,
    reducing as _reducing,
)
from rushlight.tensor.autocasting import in_float32_on_gpus as _in_float32_on_gpus
from rushlight.tensor.calculus import (
    cumulative_trapezoid as cumulative_trapezoid,
    diff as diff,
    gradient as gradient,
    trapezoid as trapezoid,
)
from rushlight.tensor.calling import public as _public
from rushlight.tensor.covariance import (
    corrcoef as corrcoef,
    cov as cov,
)
from rushlight.tensor.cumulative import (
    cummax as cummax,
    cummin as cummin,
    logcumsumexp as logcumsumexp,
)
from rushlight.tensor.distinct import (
    unique as unique,
    unique_consecutive as unique_consecutive,
)
from rushlight.tensor.histograms import (
    bincount as bincount,
    histc as histc,
    histogram as histogram,
)
from rushlight.tensor.norms import (
    dist as dist,
    renorm as renorm,
)
from rushlight.tensor.ordering import (
    argsort as argsort,
    msort as msort,
    sort as sort,
    topk as topk,
)
from rushlight.tensor.ranks import (
    kthvalue as kthvalue,
    median as median,
    mode as mode,
    nanmedian as nanmedian,
    nanquantile as nanquantile,
    quantile as quantile,
)
from rushlight.tensor.reducing import (
    all as all,
    amax as amax,
    amin as amin,
    aminmax as aminmax,
    any as any,
    argmax as argmax,
    argmin as argmin,
    count_nonzero as count_nonzero,
    logsumexp as logsumexp,
    max as max,
    mean as mean,
    min as min,
    nanmean as nanmean,
    nansum as nansum,
    std as std,
    std_mean as std_mean,
    var as var,
    var_mean as var_mean,
)
from rushlight.tensor.searching import (
    bucketize as bucketize,
    isin as isin,
    searchsorted as searchsorted,
)

trapz = trapezoid

sum = _in_float32_on_gpus(_reducing.sum)
prod = _in_float32_on_gpus(_reducing.prod)
norm = _in_float32_on_gpus(_norms.norm)
cumsum = _in_float32_on_gpus(_cumulative.cumsum)
cumprod = _in_float32_on_gpus(_cumulative.cumprod)
softmax = _in_float32_on_gpus(_reducing.softmax)
log_softmax = _in_float32_on_gpus(_reducing.log_softmax)


class _Methods:
    sum = _public(sum)
    prod = _public(prod)
    mean = _public(_reducing.mean)
    var = _public(_reducing.var)
    std = _public(_reducing.std)
    amax = _public(_reducing.amax)
    amin = _public(_reducing.amin)
    max = _public(_reducing.max)
    min = _public(_reducing.min)
    argmax = _public(_reducing.argmax)
    argmin = _public(_reducing.argmin)
    any = _public(_reducing.any)
    all = _public(_reducing.all)
    logsumexp = _public(_reducing.logsumexp)
    softmax = _public(softmax)
    log_softmax = _public(log_softmax)

    argsort = _public(_ordering.argsort)
    sort = _public(_ordering.sort)
    topk = _public(_ordering.topk)

    nansum = _public(_reducing.nansum)
    nanmean = _public(_reducing.nanmean)
    count_nonzero = _public(_reducing.count_nonzero)
    aminmax = _public(_reducing.aminmax)

    norm = _public(norm)
    dist = _public(_norms.dist)
    renorm = _public(_norms.renorm)

    msort = _public(_ordering.msort)

    cumsum = _public(cumsum)
    cumprod = _public(cumprod)
    cummax = _public(_cumulative.cummax)
    cummin = _public(_cumulative.cummin)
    logcumsumexp = _public(_cumulative.logcumsumexp)

    median = _public(_ranks.median)
    nanmedian = _public(_ranks.nanmedian)
    mode = _public(_ranks.mode)
    kthvalue = _public(_ranks.kthvalue)
    quantile = _public(_ranks.quantile)
    nanquantile = _public(_ranks.nanquantile)

    unique = _public(_distinct.unique)
    unique_consecutive = _public(_distinct.unique_consecutive)

    bincount = _public(_histograms.bincount)
    histc = _public(_histograms.histc)
    histogram = _public(_histograms.histogram)

    diff = _public(_calculus.diff)

    cov = _public(_covariance.cov)
    corrcoef = _public(_covariance.corrcoef)

    cumsum_ = _in_place.variant(_cumulative.cumsum)
    cumprod_ = _in_place.variant(_cumulative.cumprod)
    renorm_ = _in_place.variant(_norms.renorm)
