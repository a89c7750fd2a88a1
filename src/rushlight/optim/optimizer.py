"""The base class of optimizers."""

from __future__ import annotations

import copy
import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from rushlight.engine.flush import end_step
from rushlight.engine.node import local
from rushlight.tensor import Tensor

Group: TypeAlias = dict[str, Any]
Params: TypeAlias = Iterable[Tensor] | Iterable[Group] | Iterable[tuple[str, Tensor]]


def _flushing(step: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(step)
    def flushing(*args: Any, **kwargs: Any) -> Any:
        result = step(*args, **kwargs)
        end_step(local.recording)
        return result

    return flushing


class Optimizer:
    """Holds groups of parameters with their options, and state for each parameter.

    A subclass defines `step`. Whatever is pending runs when that returns, so that forward,
    backward and update are compiled as one graph.
    """

    def __init__(self, params: Params, defaults: Mapping[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError("an optimizer takes an iterable of tensors or dicts, not one tensor")
        self.defaults = dict(defaults)
        self.state: defaultdict[Tensor, Any] = defaultdict(dict)
        self.param_groups: list[Group] = []
        given: list[Any] = list(params)
        if not given:
            raise ValueError("the optimizer was given no parameters")
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)
        # Initialising now makes the first step's graph the same as that of every later one.
        end_step(local.recording)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "step" in vars(cls):
            cls.step = _flushing(cls.step)  # type: ignore[method-assign]

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines += [""] * (number > 0) + [f"Parameter Group {number}"]
            lines += [f"    {key}: {group[key]}" for key in sorted(group) if key != "params"]
        return "\n".join([*lines, ")"])

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters once. `closure` computes the loss again, which is returned."""
        raise NotImplementedError(f"{type(self).__name__} does not define step")

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop all gradients, or keep them and fill them with zeros."""
        for group in self.param_groups:
            for parameter in group["params"]:
                if set_to_none:
                    parameter.grad = None
                elif (grad := parameter.grad) is not None:
                    grad.detach().zero_()

    def add_param_group(self, param_group: Group) -> None:
        """Add parameters, under the key "params", with any options that differ from the defaults."""
        if not isinstance(param_group, dict):
            raise TypeError(f"a parameter group must be a dict, not {type(param_group).__name__}")
        given = param_group["params"]
        if isinstance(given, set):
            raise TypeError("parameters must come in a fixed order, which a set does not have")
        params = [given] if isinstance(given, Tensor) else list(given)
        if params and all(isinstance(each, tuple) for each in params):
            param_group["param_names"] = [name for name, _ in params]
            params = [each for _, each in params]
        taken = {id(each) for group in self.param_groups for each in group["params"]}
        for each in params:
            if not isinstance(each, Tensor):
                raise TypeError(f"only tensors can be optimized, not a {type(each).__name__}")
            if not each.is_leaf:
                raise ValueError("only leaves can be optimized, and this tensor has a history")
            if id(each) in taken:
                raise ValueError("a parameter appears in more than one group")
        param_group["params"] = params
        for name, default in self.defaults.items():
            param_group.setdefault(name, default)
        self.param_groups.append(param_group)

    def state_dict(self) -> dict[str, Any]:
        """The options and the state, with each parameter named by its position."""
        numbers: dict[int, int] = {}
        groups = [
            group | {"params": [numbers.setdefault(id(p), len(numbers)) for p in group["params"]]}
            for group in self.param_groups
        ]
        state = {numbers.get(id(key), key): value for key, value in self.state.items()}
        return {"state": state, "param_groups": groups}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        saved = copy.deepcopy(dict(state_dict))
        sizes = [
            [len(x["params"]) for x in each] for each in (saved["param_groups"], self.param_groups)
        ]
        if sizes[0] != sizes[1]:
            raise ValueError(f"the saved groups have {sizes[0]} parameters, and these {sizes[1]}")
        pairs = list(zip(saved["param_groups"], self.param_groups, strict=True))
        owners = {
            n: p for old, new in pairs for n, p in zip(old["params"], new["params"], strict=True)
        }
        self.state = defaultdict(dict)
        for key, state in saved["state"].items():
            self.state[owners.get(key, key)] = (
                _converted(state, owners[key]) if key in owners else state
            )
        self.param_groups = [new | old | {"params": new["params"]} for old, new in pairs]


def _converted(state: Mapping[str, Any], parameter: Tensor) -> dict[str, Any]:
    return {
        name: value.to(parameter.dtype) if isinstance(value, Tensor) and name != "step" else value
        for name, value in state.items()
    }
