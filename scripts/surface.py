"""What is public. The snapshot, the list of what is supported and the API reference all read it."""

import functools
import importlib
import inspect
import pkgutil
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from types import ModuleType

import rushlight

#: These and the modules inside them are public, unless a name has an underscore in front.
PACKAGES = """
    accelerator amp autograd backends cpu cuda decoding distributed distributions export fft func
    hub io jit labelled library linalg multiprocessing nn onnx opencl optim random runs
    serialization signal sparse special testing train utils version vision
"""
#: Inside these, only the modules that PyTorch has too are public.
_ONLY = {
    "autograd": "forward_ad function functional grad_mode variable",
    "backends": "cuda",
    "backends.cuda": "",
    "nn.functional": "",
    "nn.modules": """
        activation adaptive batchnorm container conv distance dropout flatten fold instancenorm lazy
        linear loss module normalization padding pixelshuffle pooling rnn sparse transformer
        upsampling utils
    """,
}
#: Imported on first use, and so left out of `__all__`.
_LATE = {"rushlight.nn.parallel": ("DistributedDataParallel",)}
#: For the package's own use, although they have no underscore.
_INTERNAL = """
    dtype.computed_as dtype.is_inexact dtype.kind dtype.name dtype.numpy dtype.rank
    StepwiseRuntime.* Series.downsampled Metric.total *_grad.mode
"""
#: Special methods that are a class's own business.
_PLUMBING = re.compile(
    "__(init.*|post_init|new|del|annotate.*|.*attr|.*state|reduce.*|.*copy|repr|str|dir|hash|eq)__"
)
#: Classes that have no public name, but whose instances public calls give.
RESULTS = (
    "rushlight.backends.listing.DeviceInfo",
    "rushlight.engine.profiler.Row",
    "rushlight.engine.workspaces.Workspace",
    "rushlight.train._checkgrad.GradientCheck",
    "rushlight.train._timing.Timing",
    "rushlight.train._training.Outcome",
)


def is_ours(value: object) -> bool:
    return str(getattr(value, "__module__", "")).partition(".")[0] == "rushlight"


def _is_internal(name: str) -> bool:
    return any(fnmatchcase(name.removeprefix("rushlight."), each) for each in _INTERNAL.split())


@functools.cache
def modules() -> list[ModuleType]:
    """Each package comes before the modules inside it."""
    return [rushlight, *(each for name in PACKAGES.split() for each in _modules_from(name))]


def _modules_from(name: str) -> Iterator[ModuleType]:
    yield (module := importlib.import_module(f"rushlight.{name}"))
    inside = [each.name for each in pkgutil.iter_modules(getattr(module, "__path__", ()))]
    for each in _ONLY[name].split() if name in _ONLY else inside:
        if not each.startswith("_"):
            yield from _modules_from(f"{name}.{each}")


@functools.cache
def exports(module: ModuleType) -> dict[str, object]:
    """A module's public names, without the modules inside it."""
    names = vars(module).get("__all__") or [x for x in vars(module) if not x.startswith("_")]
    late = _LATE.get(module.__name__, ())
    found = {name: getattr(module, name) for name in sorted({*names, *late})}
    return {
        name: value
        for name, value in found.items()
        if not _is_real_module(name, value) and not _is_internal(f"{module.__name__}.{name}")
    }


def _is_real_module(name: str, value: object) -> bool:
    """As against one that only holds switches, such as `mps` and `backends.cudnn`."""
    return isinstance(value, ModuleType) and bool(value.__spec__) and name not in ("mps", "xpu")


def own_exports(module: ModuleType) -> dict[str, object]:
    """The exports that no package around it has too, as `nn` has all those of `nn.modules`."""
    around = [
        exports(each) for each in modules()[1:] if module.__name__.startswith(f"{each.__name__}.")
    ]
    return {
        name: value
        for name, value in exports(module).items()
        if not any(name in each and each[name] is value for each in around)
    }


def results() -> dict[str, type]:
    classes = [pkgutil.resolve_name(each) for each in RESULTS]
    return {each.__name__: each for each in classes}


@functools.cache
def public_classes() -> frozenset[type]:
    values = (value for module in modules() for value in exports(module).values())
    return frozenset(filter(inspect.isclass, values))


@functools.cache
def members(owner: type) -> list[str]:
    """A class's public attributes and operators, less those that a public base gives it."""
    bases = public_classes().intersection(owner.__mro__[1:])
    names = {
        name
        for each in owner.__mro__
        if is_ours(each)
        for name in (*vars(each), *inspect.get_annotations(each))
        if not name.startswith("_") or _is_operator(name, vars(each).get(name))
    }
    return sorted(
        name
        for name in names
        if not any(_is_shared(name, owner, each) for each in bases)
        and not _is_internal(f"{owner.__name__}.{name}")
    )


def _is_shared(name: str, owner: type, base: type) -> bool:
    ours, theirs = (inspect.getattr_static(each, name, None) for each in (owner, base))
    if inspect.isfunction(ours):
        return ours is theirs
    return hasattr(base, name) or name in members(base)


def _is_operator(name: str, value: object) -> bool:
    """Those that Python writes, as for a dataclass, have no source, and vary with its version."""
    is_special = name.startswith("__") and name.endswith("__") and not _PLUMBING.fullmatch(name)
    is_written = inspect.isfunction(value) and is_ours(value)
    return is_special and is_written and inspect.unwrap(value).__code__.co_filename.endswith(".py")
