"""`export` and its arguments."""

from __future__ import annotations

import enum
import importlib.util
import inspect
import os
import warnings
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO

from rushlight import trees
from rushlight.errors import user_stack_level
from rushlight.nn import Module, Parameter
from rushlight.onnx import _axes
from rushlight.onnx._errors import OnnxExporterError
from rushlight.onnx._probing import generalized
from rushlight.onnx._program import ONNXProgram
from rushlight.onnx._steps import Trace, are_close, computed
from rushlight.onnx._tracing import Subject
from rushlight.tensor import Tensor, dispatch

_OPSETS, _DEFAULT_OPSET = range(10, 24), 20


class TrainingMode(enum.IntEnum):
    EVAL = 0
    PRESERVE = 1
    TRAINING = 2


class OperatorExportTypes(enum.IntEnum):
    ONNX = 0
    ONNX_ATEN = 1
    ONNX_ATEN_FALLBACK = 2
    ONNX_FALLTHROUGH = 3


def export(
    model: Callable[..., Any],
    args: Any = (),
    f: str | os.PathLike[str] | BinaryIO | None = None,
    *,
    kwargs: dict[str, Any] | None = None,
    verbose: bool | None = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    opset_version: int | None = None,
    dynamo: bool = True,
    external_data: bool = True,
    dynamic_shapes: Any = None,
    custom_translation_table: dict[Any, Any] | None = None,
    report: bool = False,
    optimize: bool = True,
    verify: bool = False,
    profile: bool = False,
    dump_exported_program: bool = False,
    artifacts_dir: str | os.PathLike[str] = ".",
    export_params: bool = True,
    keep_initializers_as_inputs: bool | None = False,
    dynamic_axes: Mapping[str, Mapping[int, str] | Sequence[int]] | None = None,
    training: TrainingMode = TrainingMode.EVAL,
    operator_export_type: OperatorExportTypes = OperatorExportTypes.ONNX,
    do_constant_folding: bool = True,
    custom_opsets: Mapping[str, int] | None = None,
    export_modules_as_functions: bool | Collection[type[Module]] = False,
    autograd_inlining: bool = True,
) -> ONNXProgram:
    """Translate `model(*args, **kwargs)` to ONNX, and write it to `f` if that is given.

    The tensors among the arguments become the graph's inputs, and all else is fixed. An axis that
    is declared dynamic is checked by tracing the model at other sizes, and refused if one graph
    cannot serve them all.
    """
    not_built = {
        "custom_translation_table": custom_translation_table,
        "report": report,
        "profile": profile,
        "dump_exported_program": dump_exported_program,
        "operator_export_type": operator_export_type,
        "custom_opsets": custom_opsets,
        "export_modules_as_functions": export_modules_as_functions,
        "autograd_inlining": not autograd_inlining,
    }
    for option in filter(not_built.get, not_built):
        raise NotImplementedError(f"onnx.export: {option} is not built yet")
    opset = _DEFAULT_OPSET if opset_version is None else opset_version
    if opset not in _OPSETS:
        raise ValueError(
            f"onnx.export: opset_version must be from {_OPSETS[0]} to {_OPSETS[-1]}, not {opset!r}"
        )
    if importlib.util.find_spec("onnx") is None:
        raise ModuleNotFoundError(
            "onnx.export needs the onnx package: pip install 'rushlight[onnx]'"
        )
    from rushlight.onnx._model import Interface, model_of

    call = _Call(model, args, kwargs, takes_last_dict=not dynamo)
    subject = Subject(call, call.examples)
    inputs = _named("input", input_names, call.names)
    with _prepared(model, TrainingMode(training)) as weights:
        example = subject.trace(subject.shapes)
        defaults = [f"output_{n}" if n else "output" for n in range(len(example.outputs))]
        outputs = _named("output", output_names, defaults)
        if len({*inputs, *outputs}) < len(inputs + outputs):
            raise ValueError(f"onnx.export: inputs {inputs} and outputs {outputs} share a name")
        specs = _axes.by_name(dynamic_axes or {}, inputs + outputs)
        if dynamic_shapes is not None:
            specs[: len(inputs)] = _axes.by_nesting(dynamic_shapes, call.arguments)
        axes = _axes.dynamic(specs[: len(inputs)], inputs, subject.shapes)
        trace, axes = generalized(subject, example, axes)
        if subject.has_state and training == TrainingMode.EVAL:
            warnings.warn(
                "onnx.export: the model changes a parameter or buffer, but every run of the file "
                "starts from the present values; pass state in and out instead",
                stacklevel=user_stack_level(),
            )
        interface = Interface(inputs, outputs, specs[len(inputs) :], axes, weights)
        options = bool(export_params), bool(keep_initializers_as_inputs)
        program = ONNXProgram(model_of(trace, interface, opset, *options), list(call.arguments))
        if verify:
            _verify(program, example, call.examples)
    if verbose:
        import onnx

        print(onnx.helper.printable_graph(program.model_proto.graph))
    if f is not None:
        program.save(f)
    return program


class _Call:
    """The model as a function of the tensors among its arguments."""

    def __init__(
        self, model: Any, args: Any, kwargs: dict[str, Any] | None, *, takes_last_dict: bool
    ) -> None:
        args = args if type(args) is tuple else (args,)
        if takes_last_dict and kwargs is None and args and isinstance(args[-1], dict):
            args, kwargs = args[:-1], args[-1]
        self._model, self._positional = model, len(args)
        names = _parameter_names(model.forward if isinstance(model, Module) else model, len(args))
        self.arguments = dict(zip(names, args, strict=True), **kwargs or {})
        if len(self.arguments) < len(args) + len(kwargs or {}):
            raise TypeError(f"onnx.export: kwargs repeats one of the arguments {names}")
        self._leaves: list[Any] = []
        self._nesting = trees.flatten(self.arguments, self._leaves)
        self.examples = [each for each in self._leaves if isinstance(each, Tensor)]
        self.names: list[str] = []
        for name, argument in self.arguments.items():
            leaves = trees.leaves_of(argument)
            count = sum(isinstance(each, Tensor) for each in leaves)
            self.names += [name] if count == 1 else [f"{name}_{n}" for n in range(count)]
            if any(map(_hides_tensors, leaves)):
                raise TypeError(
                    f"onnx.export: the tensors inside the argument {name!r} would become "
                    "constants; pass them in tuples, lists and dicts"
                )

    def __call__(self, tensors: list[Tensor]) -> Any:
        given = iter(tensors)
        leaves = (next(given) if isinstance(each, Tensor) else each for each in self._leaves)
        pairs = list(trees.rebuild(self._nesting, leaves).items())
        positional = [value for _, value in pairs[: self._positional]]
        return self._model(*positional, **dict(pairs[self._positional :]))


def _hides_tensors(leaf: Any) -> bool:
    fields = leaf if isinstance(leaf, Mapping) else getattr(leaf, "__dict__", {})
    is_plain = not isinstance(leaf, Tensor | Module)
    return is_plain and any(isinstance(each, Tensor) for each in fields.values())


def _parameter_names(function: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:
        parameters = []
    names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    return names[:count] + [f"args_{n}" for n in range(count - len(names))]


def _named(role: str, given: Sequence[str] | None, defaults: list[str]) -> list[str]:
    if isinstance(given, str) or not all(isinstance(x, str) and x for x in given or ()):
        raise TypeError(f"onnx.export: {role}_names must be a list of names, not {given!r}")
    return [*(given or ()), *defaults[len(given or ()) :]][: len(defaults)]


@contextmanager
def _prepared(model: Any, training: TrainingMode) -> Iterator[dict[Hashable, str]]:
    """Put a module in the mode to be exported, and give the name of each weight's storage."""
    weights: dict[Hashable, str] = {}
    modules = list(model.named_modules()) if isinstance(model, Module) else []
    with ExitStack() as undo:
        for _, module in modules:
            undo.callback(setattr, module, "training", module.training)
        if modules and training != TrainingMode.PRESERVE:
            model.train(training == TrainingMode.TRAINING)
        for prefix, module in modules:
            registries: list[dict[str, Any]] = [module._parameters, module._buffers]
            for registry in registries:
                for name, tensor in registry.items():
                    if tensor is not None:
                        undo.callback(registry.__setitem__, name, tensor)
                        registry[name] = whole = _whole(tensor)
                        weights.setdefault(whole._storage, f"{prefix}.{name}" if prefix else name)
        yield weights


def _whole(tensor: Tensor) -> Tensor:
    """The same values as all of a storage, which is what becomes an initializer."""
    if not dispatch.path_of(tensor).steps:
        return tensor
    copy = tensor.detach().clone()
    return Parameter(copy, tensor.requires_grad) if isinstance(tensor, Parameter) else copy


def _verify(program: ONNXProgram, trace: Trace, examples: list[Tensor]) -> None:
    inputs = [dispatch.peek(each).copy() for each in examples]
    if not are_close(program._run(inputs), computed(trace, inputs)):
        raise OnnxExporterError("onnx.export: for the example, ONNX Runtime gives other results")
