"""The public names for elementwise ops."""

from rushlight.tensor import (
    arithmetic as _arithmetic,
    elementary as _elementary,
    floats as _floats,
    in_place as _in_place,
    integers as _integers,
    logic as _logic,
    positional_factor as _factor,
    special as _special,
    unary as _unary,
)
from rushlight.tensor.arithmetic import (
    addcdiv as addcdiv,
    addcmul as addcmul,
    clamp as clamp,
    clamp_max as clamp_max,
    clamp_min as clamp_min,
    div as div,
    float_power as float_power,
    floor_divide as floor_divide,
    fmax as fmax,
    fmin as fmin,
    fmod as fmod,
    lerp as lerp,
    maximum as maximum,
    minimum as minimum,
    mul as mul,
    pow as pow,
    remainder as remainder,
    rsub as rsub,
    square as square,
    true_divide as true_divide,
)
from rushlight.tensor.elementary import (
    acos as acos,
    acosh as acosh,
    asin as asin,
    asinh as asinh,
    atan as atan,
    atan2 as atan2,
    atanh as atanh,
    cosh as cosh,
    deg2rad as deg2rad,
    exp2 as exp2,
    hypot as hypot,
    logaddexp as logaddexp,
    logaddexp2 as logaddexp2,
    logit as logit,
    rad2deg as rad2deg,
    sinc as sinc,
    sinh as sinh,
    tan as tan,
    xlogy as xlogy,
)
from rushlight.tensor.floats import (
    copysign as copysign,
    frac as frac,
    frexp as frexp,
    heaviside as heaviside,
    isneginf as isneginf,
    isposinf as isposinf,
    ldexp as ldexp,
    nan_to_num as nan_to_num,
    nextafter as nextafter,
    signbit as signbit,
)
from rushlight.tensor.integers import (
    bitwise_left_shift as bitwise_left_shift,
    bitwise_right_shift as bitwise_right_shift,
    gcd as gcd,
    lcm as lcm,
)
from rushlight.tensor.logic import (
    allclose as allclose,
    bitwise_and as bitwise_and,
    bitwise_not as bitwise_not,
    bitwise_or as bitwise_or,
    bitwise_xor as bitwise_xor,
    eq as eq,
    equal as equal,
    ge as ge,
    gt as gt,
    isclose as isclose,
    isfinite as isfinite,
    isinf as isinf,
    isnan as isnan,
    le as le,
    logical_and as logical_and,
    logical_not as logical_not,
    logical_or as logical_or,
    logical_xor as logical_xor,
    lt as lt,
    masked_fill as masked_fill,
    ne as ne,
    where as where,
)
from rushlight.tensor.operators import forward as _forward, reflected as _reflected
from rushlight.tensor.special import (
    digamma as digamma,
    erfc as erfc,
    erfinv as erfinv,
    i0 as i0,
    lgamma as lgamma,
    mvlgamma as mvlgamma,
    polygamma as polygamma,
)
from rushlight.tensor.unary import (
    abs as abs,
    ceil as ceil,
    cos as cos,
    erf as erf,
    exp as exp,
    expm1 as expm1,
    floor as floor,
    log as log,
    log1p as log1p,
    log2 as log2,
    log10 as log10,
    neg as neg,
    positive as positive,
    reciprocal as reciprocal,
    relu as relu,
    round as round,
    rsqrt as rsqrt,
    sgn as sgn,
    sigmoid as sigmoid,
    sign as sign,
    sin as sin,
    sqrt as sqrt,
    tanh as tanh,
    trunc as trunc,
)

add = _factor.accepted(_arithmetic.add, "alpha", 2)
sub = _factor.accepted(_arithmetic.sub, "alpha", 2)
absolute = abs
negative = neg
fix = trunc
clip = clamp
subtract = sub
multiply = mul
divide = div
arcsin = asin
arccos = acos
arctan = atan
arctan2 = atan2
arcsinh = asinh
arccosh = acosh
arctanh = atanh
not_equal = ne
less = lt
less_equal = le
greater = gt
greater_equal = ge


class _Methods:
    add = add
    sub = sub
    mul = _arithmetic.mul
    div = _arithmetic.div
    floor_divide = _arithmetic.floor_divide
    remainder = _arithmetic.remainder
    fmod = _arithmetic.fmod
    pow = _arithmetic.pow
    square = _arithmetic.square
    maximum = _arithmetic.maximum
    minimum = _arithmetic.minimum
    clamp = _arithmetic.clamp
    lerp = _arithmetic.lerp
    addcmul = _factor.accepted(_arithmetic.addcmul, "value", 3)
    addcdiv = _factor.accepted(_arithmetic.addcdiv, "value", 3)

    neg = _unary.neg
    abs = _unary.abs
    relu = _unary.relu
    sign = _unary.sign
    floor = _unary.floor
    ceil = _unary.ceil
    trunc = _unary.trunc
    round = _unary.round
    sqrt = _unary.sqrt
    rsqrt = _unary.rsqrt
    reciprocal = _unary.reciprocal
    exp = _unary.exp
    expm1 = _unary.expm1
    log = _unary.log
    log1p = _unary.log1p
    log2 = _unary.log2
    log10 = _unary.log10
    sin = _unary.sin
    cos = _unary.cos
    tanh = _unary.tanh
    sigmoid = _unary.sigmoid
    erf = _unary.erf

    eq = _logic.eq
    ne = _logic.ne
    lt = _logic.lt
    le = _logic.le
    gt = _logic.gt
    ge = _logic.ge
    bitwise_and = _logic.bitwise_and
    bitwise_or = _logic.bitwise_or
    bitwise_xor = _logic.bitwise_xor
    bitwise_not = _logic.bitwise_not
    logical_and = _logic.logical_and
    logical_or = _logic.logical_or
    logical_xor = _logic.logical_xor
    logical_not = _logic.logical_not
    isnan = _logic.isnan
    isinf = _logic.isinf
    isfinite = _logic.isfinite
    isclose = _logic.isclose
    allclose = _logic.allclose
    equal = _logic.equal
    masked_fill = _logic.masked_fill

    clamp_min = _arithmetic.clamp_min
    clamp_max = _arithmetic.clamp_max
    float_power = _arithmetic.float_power
    fmax = _arithmetic.fmax
    fmin = _arithmetic.fmin
    true_divide = _arithmetic.true_divide

    positive = _unary.positive
    sgn = _unary.sgn

    tan = _elementary.tan
    asin = _elementary.asin
    acos = _elementary.acos
    atan = _elementary.atan
    atan2 = _elementary.atan2
    hypot = _elementary.hypot
    sinc = _elementary.sinc
    deg2rad = _elementary.deg2rad
    rad2deg = _elementary.rad2deg
    sinh = _elementary.sinh
    cosh = _elementary.cosh
    asinh = _elementary.asinh
    acosh = _elementary.acosh
    atanh = _elementary.atanh
    exp2 = _elementary.exp2
    logaddexp = _elementary.logaddexp
    logaddexp2 = _elementary.logaddexp2
    xlogy = _elementary.xlogy
    logit = _elementary.logit

    erfc = _special.erfc
    erfinv = _special.erfinv
    lgamma = _special.lgamma
    digamma = _special.digamma
    mvlgamma = _special.mvlgamma
    i0 = _special.i0
    polygamma = _special.polygamma_of

    signbit = _floats.signbit
    copysign = _floats.copysign
    heaviside = _floats.heaviside
    frac = _floats.frac
    nextafter = _floats.nextafter
    ldexp = _floats.ldexp
    frexp = _floats.frexp
    nan_to_num = _floats.nan_to_num
    isposinf = _floats.isposinf
    isneginf = _floats.isneginf

    bitwise_left_shift = _integers.bitwise_left_shift
    bitwise_right_shift = _integers.bitwise_right_shift
    gcd = _integers.gcd
    lcm = _integers.lcm

    add_ = _factor.accepted(_in_place.variant(_arithmetic.add), "alpha", 2)
    sub_ = _factor.accepted(_in_place.variant(_arithmetic.sub), "alpha", 2)
    mul_ = _in_place.variant(_arithmetic.mul)
    div_ = _in_place.variant(_arithmetic.div)
    floor_divide_ = _in_place.variant(_arithmetic.floor_divide)
    remainder_ = _in_place.variant(_arithmetic.remainder)
    fmod_ = _in_place.variant(_arithmetic.fmod)
    pow_ = _in_place.variant(_arithmetic.pow)
    square_ = _in_place.variant(_arithmetic.square)
    clamp_ = _in_place.variant(_arithmetic.clamp)
    lerp_ = _in_place.variant(_arithmetic.lerp)
    addcmul_ = _factor.accepted(_in_place.variant(_arithmetic.addcmul), "value", 3)
    addcdiv_ = _factor.accepted(_in_place.variant(_arithmetic.addcdiv), "value", 3)

    neg_ = _in_place.variant(_unary.neg)
    abs_ = _in_place.variant(_unary.abs)
    relu_ = _in_place.variant(_unary.relu)
    sign_ = _in_place.variant(_unary.sign)
    floor_ = _in_place.variant(_unary.floor)
    ceil_ = _in_place.variant(_unary.ceil)
    trunc_ = _in_place.variant(_unary.trunc)
    round_ = _in_place.variant(_unary.round)
    sqrt_ = _in_place.variant(_unary.sqrt)
    rsqrt_ = _in_place.variant(_unary.rsqrt)
    reciprocal_ = _in_place.variant(_unary.reciprocal)
    exp_ = _in_place.variant(_unary.exp)
    log_ = _in_place.variant(_unary.log)
    sin_ = _in_place.variant(_unary.sin)
    cos_ = _in_place.variant(_unary.cos)
    tanh_ = _in_place.variant(_unary.tanh)
    sigmoid_ = _in_place.variant(_unary.sigmoid)

    bitwise_and_ = _in_place.variant(_logic.bitwise_and)
    bitwise_or_ = _in_place.variant(_logic.bitwise_or)
    bitwise_xor_ = _in_place.variant(_logic.bitwise_xor)
    masked_fill_ = _in_place.variant(_logic.masked_fill)

    clamp_min_ = _in_place.variant(_arithmetic.clamp_min)
    clamp_max_ = _in_place.variant(_arithmetic.clamp_max)
    true_divide_ = _in_place.variant(_arithmetic.true_divide)
    float_power_ = _arithmetic.float_power_

    sgn_ = _in_place.variant(_unary.sgn)
    expm1_ = _in_place.variant(_unary.expm1)
    log1p_ = _in_place.variant(_unary.log1p)
    log2_ = _in_place.variant(_unary.log2)
    log10_ = _in_place.variant(_unary.log10)
    erf_ = _in_place.variant(_unary.erf)

    eq_ = _in_place.variant(_logic.eq)
    ne_ = _in_place.variant(_logic.ne)
    lt_ = _in_place.variant(_logic.lt)
    le_ = _in_place.variant(_logic.le)
    gt_ = _in_place.variant(_logic.gt)
    ge_ = _in_place.variant(_logic.ge)
    bitwise_not_ = _in_place.variant(_logic.bitwise_not)
    logical_and_ = _in_place.variant(_logic.logical_and)
    logical_or_ = _in_place.variant(_logic.logical_or)
    logical_xor_ = _in_place.variant(_logic.logical_xor)
    logical_not_ = _in_place.variant(_logic.logical_not)

    tan_ = _in_place.variant(_elementary.tan)
    asin_ = _in_place.variant(_elementary.asin)
    acos_ = _in_place.variant(_elementary.acos)
    atan_ = _in_place.variant(_elementary.atan)
    atan2_ = _in_place.variant(_elementary.atan2)
    hypot_ = _in_place.variant(_elementary.hypot)
    sinc_ = _in_place.variant(_elementary.sinc)
    deg2rad_ = _in_place.variant(_elementary.deg2rad)
    rad2deg_ = _in_place.variant(_elementary.rad2deg)
    sinh_ = _in_place.variant(_elementary.sinh)
    cosh_ = _in_place.variant(_elementary.cosh)
    asinh_ = _in_place.variant(_elementary.asinh)
    acosh_ = _in_place.variant(_elementary.acosh)
    atanh_ = _in_place.variant(_elementary.atanh)
    exp2_ = _in_place.variant(_elementary.exp2)
    xlogy_ = _in_place.variant(_elementary.xlogy)
    logit_ = _in_place.variant(_elementary.logit)

    erfc_ = _in_place.variant(_special.erfc)
    erfinv_ = _in_place.variant(_special.erfinv)
    lgamma_ = _in_place.variant(_special.lgamma)
    digamma_ = _in_place.variant(_special.digamma)
    mvlgamma_ = _in_place.variant(_special.mvlgamma)
    i0_ = _in_place.variant(_special.i0)
    polygamma_ = _in_place.variant(_special.polygamma_of)

    copysign_ = _in_place.variant(_floats.copysign)
    heaviside_ = _in_place.variant(_floats.heaviside)
    frac_ = _in_place.variant(_floats.frac)
    nextafter_ = _in_place.variant(_floats.nextafter)
    ldexp_ = _in_place.variant(_floats.ldexp)
    nan_to_num_ = _in_place.variant(_floats.nan_to_num)

    bitwise_left_shift_ = _in_place.variant(_integers.bitwise_left_shift)
    bitwise_right_shift_ = _in_place.variant(_integers.bitwise_right_shift)
    gcd_ = _in_place.variant(_integers.gcd)
    lcm_ = _in_place.variant(_integers.lcm)

    absolute, absolute_ = abs, abs_
    negative, negative_ = neg, neg_
    fix, fix_ = trunc, trunc_
    clip, clip_ = clamp, clamp_
    subtract, subtract_ = sub, sub_
    multiply, multiply_ = mul, mul_
    divide, divide_ = div, div_
    arcsin, arcsin_ = asin, asin_
    arccos, arccos_ = acos, acos_
    arctan, arctan_ = atan, atan_
    arctan2, arctan2_ = atan2, atan2_
    arcsinh, arcsinh_ = asinh, asinh_
    arccosh, arccosh_ = acosh, acosh_
    arctanh, arctanh_ = atanh, atanh_
    not_equal, not_equal_ = ne, ne_
    less, less_ = lt, lt_
    less_equal, less_equal_ = le, le_
    greater, greater_ = gt, gt_
    greater_equal, greater_equal_ = ge, ge_

    __add__, __radd__, __iadd__ = (
        _forward(_arithmetic.add),
        _reflected(_arithmetic.add),
        add_,
    )
    __sub__, __rsub__, __isub__ = (
        _forward(_arithmetic.sub),
        _reflected(_arithmetic.sub),
        sub_,
    )
    __mul__, __rmul__, __imul__ = (
        _forward(_arithmetic.mul),
        _reflected(_arithmetic.mul),
        mul_,
    )
    __truediv__, __rtruediv__, __itruediv__ = (
        _forward(_arithmetic.div),
        _reflected(_arithmetic.div),
        div_,
    )
    __floordiv__, __rfloordiv__, __ifloordiv__ = (
        _forward(_arithmetic.floor_divide),
        _reflected(_arithmetic.floor_divide),
        floor_divide_,
    )
    __mod__, __rmod__, __imod__ = (
        _forward(_arithmetic.remainder),
        _reflected(_arithmetic.remainder),
        remainder_,
    )
    __pow__, __rpow__, __ipow__ = (
        _forward(_arithmetic.pow),
        _reflected(_arithmetic.pow),
        pow_,
    )
    __and__, __rand__, __iand__ = (
        _forward(_logic.bitwise_and),
        _reflected(_logic.bitwise_and),
        bitwise_and_,
    )
    __or__, __ror__, __ior__ = (
        _forward(_logic.bitwise_or),
        _reflected(_logic.bitwise_or),
        bitwise_or_,
    )
    __xor__, __rxor__, __ixor__ = (
        _forward(_logic.bitwise_xor),
        _reflected(_logic.bitwise_xor),
        bitwise_xor_,
    )
    __lshift__, __rlshift__, __ilshift__ = (
        _forward(_integers.bitwise_left_shift),
        _reflected(_integers.bitwise_left_shift),
        bitwise_left_shift_,
    )
    __rshift__, __rrshift__, __irshift__ = (
        _forward(_integers.bitwise_right_shift),
        _reflected(_integers.bitwise_right_shift),
        bitwise_right_shift_,
    )
    __div__, __rdiv__, __idiv__ = __truediv__, __rtruediv__, __itruediv__
    __lt__ = _forward(_logic.lt)
    __le__ = _forward(_logic.le)
    __gt__ = _forward(_logic.gt)
    __ge__ = _forward(_logic.ge)
    __eq__ = _forward(_logic.eq)  # type: ignore[assignment]
    __ne__ = _forward(_logic.ne)  # type: ignore[assignment]
    __neg__, __abs__, __invert__ = _unary.neg, _unary.abs, _logic.bitwise_not


# The in-place ops that PyTorch has as functions too.
abs_ = _Methods.abs_
acos_ = _Methods.acos_
acosh_ = _Methods.acosh_
arccos_ = _Methods.arccos_
arccosh_ = _Methods.arccosh_
arcsin_ = _Methods.arcsin_
arcsinh_ = _Methods.arcsinh_
arctan_ = _Methods.arctan_
arctanh_ = _Methods.arctanh_
asin_ = _Methods.asin_
asinh_ = _Methods.asinh_
atan_ = _Methods.atan_
atanh_ = _Methods.atanh_
ceil_ = _Methods.ceil_
clamp_ = _Methods.clamp_
clamp_max_ = _Methods.clamp_max_
clamp_min_ = _Methods.clamp_min_
clip_ = _Methods.clip_
cos_ = _Methods.cos_
cosh_ = _Methods.cosh_
deg2rad_ = _Methods.deg2rad_
erf_ = _Methods.erf_
erfc_ = _Methods.erfc_
exp2_ = _Methods.exp2_
exp_ = _Methods.exp_
expm1_ = _Methods.expm1_
fix_ = _Methods.fix_
floor_ = _Methods.floor_
frac_ = _Methods.frac_
gcd_ = _Methods.gcd_
i0_ = _Methods.i0_
lcm_ = _Methods.lcm_
ldexp_ = _Methods.ldexp_
log10_ = _Methods.log10_
log1p_ = _Methods.log1p_
log2_ = _Methods.log2_
log_ = _Methods.log_
logit_ = _Methods.logit_
nan_to_num_ = _Methods.nan_to_num_
neg_ = _Methods.neg_
negative_ = _Methods.negative_
rad2deg_ = _Methods.rad2deg_
reciprocal_ = _Methods.reciprocal_
relu_ = _Methods.relu_
round_ = _Methods.round_
rsqrt_ = _Methods.rsqrt_
sigmoid_ = _Methods.sigmoid_
sin_ = _Methods.sin_
sinc_ = _Methods.sinc_
sinh_ = _Methods.sinh_
sqrt_ = _Methods.sqrt_
square_ = _Methods.square_
tan_ = _Methods.tan_
tanh_ = _Methods.tanh_
trunc_ = _Methods.trunc_
xlogy_ = _Methods.xlogy_
