"""Follow the calls of a model's layers: what each gave, and whose results it read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rushlight import nn, trees
from rushlight.autograd.tape import Entry
from rushlight.engine.node import Node, local
from rushlight.graph.elementwise import relu
from rushlight.runs._snapshots import Snapshot
from rushlight.tensor import Tensor


class Output(NamedTuple):
    value: Snapshot
    #: The axis that counts its units.
    unit_axis: int
    has_history: bool


class Calls:
    """A forward hook for all modules. A layer is a module none of whose own modules is called."""

    def __init__(self, model: nn.Module) -> None:
        self.modules = {
            name: each
            for name, each in model.named_modules()
            if "parametrizations" not in name.split(".")  # those compute weights, not activations
        }
        self._names = {id(each): name for name, each in self.modules.items()}
        self._recording = local.recording
        #: In the order of their first calls, with the last output if that held floats.
        self.layers: dict[str, Output | None] = {}
        self._containers: set[str] = set()
        self.edges: dict[tuple[str, str], None] = {}
        #: The layers that are a ReLU, or whose output goes into one that is not a layer.
        self.rectified: set[str] = set()
        #: Nodes, and entries of the tape, by the layer that gave them last.
        self._givers: dict[object, str] = {}
        #: What each layer gave last, with the layer that gave it before, if it only passed it on.
        self._given: dict[str, dict[object, str | None]] = {}
        self._has_channels = False
        # A module that is no layer may have parameters too, such as a table of positions.
        for name, module in self.modules.items():
            if module._modules:
                self._givers |= dict.fromkeys(_marks(module._parameters.values()), name)

    def __call__(self, module: nn.Module, _: object, result: object) -> None:
        name, recording = self._names.get(id(module)), local.recording
        if name is None or recording is not self._recording or name in self._containers:
            return
        self._containers.update(ancestors(name))
        if recording.trace is not None:  # under `capture` or `scan`, values are only stand-ins
            return
        leaves = trees.leaves_of(result)
        tensors = [x for x in leaves if isinstance(x, Tensor) and x._sparse is None]
        self._connect(name, _marks(tensors), is_relu=isinstance(module, nn.ReLU | nn.ReLU6))
        if module._parameters:
            self._has_channels = hasattr(module, "out_channels") or hasattr(module, "num_features")
        earlier = self.layers.setdefault(name, None)
        first = next((x for x in tensors if x.dtype.is_inexact and x.numel()), None)
        # A validation may follow the step's forward pass, and must not pass for it.
        if first is not None and (recording.grad_enabled or not (earlier and earlier.has_history)):
            axis = 1 if first.ndim > 3 or (first.ndim == 3 and self._has_channels) else -1
            output = Output(Snapshot.of(first), axis % max(first.ndim, 1), recording.grad_enabled)
            self.layers[name] = output

    def _connect(self, name: str, results: list[object], *, is_relu: bool) -> None:
        """Walk back from a layer's results to those of other layers.

        Nodes forget their operands at a flush, and the tape knows nothing of frozen layers, so
        the walk takes both ways.
        """
        waiting, seen = list(results), set(results)
        while waiting:
            if (giver := self._givers.get(each := waiting.pop())) is not None:
                if giver != name:
                    self.edges[giver, name] = None
                continue
            op, parents = _origin(each)
            if op is relu and not is_relu and parents and parents[0] in self._givers:
                self.rectified.add(self._givers[parents[0]])
            waiting += (new := [x for x in parents if x not in seen])
            seen.update(new)
        if is_relu:
            self.rectified.add(name)
        # Only the last call's results are held, so that a long loop takes no more memory.
        for each, earlier in self._given.get(name, {}).items():
            if self._givers.get(each) == name:
                del self._givers[each]
                if earlier is not None and each in self._given.get(earlier, ()):
                    self._givers[each] = earlier
        self._given[name] = {each: self._givers.get(each) for each in results}
        self._givers |= dict.fromkeys(results, name)

    def release(self) -> None:
        """No more calls will come, so let go of all but the outputs."""
        self._givers.clear()
        self._given.clear()

    def layer_of(self, parameter: str) -> str:
        """The layer that holds a parameter, however deep, or else the module that does."""
        owners = [each for each in ancestors(parameter) if each in self.modules]
        return next((each for each in owners if each in self.layers), owners[0])


def ancestors(name: str) -> Iterator[str]:
    """The names of the modules around one, from the innermost to the model, which has none."""
    while name:
        name = name.rpartition(".")[0]
        yield name


def _marks(tensors: Iterable[Tensor | None]) -> list[object]:
    """What stands for some tensors in the recorded graph and on the tape."""
    pairs = [(x._storage.value, x._edge) for x in tensors if x is not None]
    return [each for pair in pairs for each in pair if each is not None]


def _origin(each: object) -> tuple[object, list[object]]:
    if isinstance(each, Node):
        return each.signature.op, list(each.operands)
    assert isinstance(each, Entry)
    return each.op, [x for x in each.parents if isinstance(x, Entry)]
