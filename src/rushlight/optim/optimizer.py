"""The base class of optimizers."""

from __future__ import annotations

import copy
import functools
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias, cast

from rushlight.autograd.hooks import RemovableHandle, add_hook, end_step
from rushlight.engine.trace import assumed, current_trace
from rushlight.errors import CaptureError, user_line
from rushlight.nn._gradients import clear_gradients
from rushlight.optim import _stepping
from rushlight.optim._groups import TracedGroup
from rushlight.tensor import Tensor

__all__ = ["Optimizer", "register_optimizer_step_post_hook", "register_optimizer_step_pre_hook"]

Group: TypeAlias = dict[str, Any]
Params: TypeAlias = Iterable[Tensor] | Iterable[Group] | Iterable[tuple[str, Tensor]]
ParamsT: TypeAlias = Params
StateDict: TypeAlias = dict[str, Any]
_Hook: TypeAlias = Callable[..., Any]


class _Required:
    def __repr__(self) -> str:
        return "<required parameter>"

    def __reduce__(self) -> str:
        return "required"


#: As a subclass's default for an option, it makes every group give a value of its own.
required = _Required()


def register_optimizer_step_pre_hook(hook: _Hook) -> RemovableHandle:
    """`Optimizer.register_step_pre_hook`, for all optimizers."""
    return add_hook(_stepping.common.before_step, hook)


def register_optimizer_step_post_hook(hook: _Hook) -> RemovableHandle:
    """`Optimizer.register_step_post_hook`, for all optimizers."""
    return add_hook(_stepping.common.after_step, hook)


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
        self.param_groups = []
        self._observers = _stepping.Observers()
        given: list[Any] = list(params)
        if not given:
            raise ValueError("the optimizer was given no parameters")
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)
        # Initialising now makes the first step's graph the same as that of every later one.
        end_step()

    def __init_subclass__(cls, *, _replayable: bool = False, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.step = _stepping.as_step(cls.step, replayable=_replayable)  # type: ignore[method-assign]

    @functools.cached_property
    def _observers(self) -> _stepping.Observers:
        """For a copy, and for a wrapper of another optimizer, which may never call `__init__`."""
        return _stepping.Observers()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_observers"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Take the attributes of a pickle, or the state and groups that are being loaded."""
        vars(self).update(state)

    @property
    def param_groups(self) -> list[Group]:
        """For each group, a dict of its "params" and its options, which may be changed."""
        if "param_groups" not in vars(self):
            raise AttributeError(f"{type(self).__name__} has not called Optimizer.__init__")
        groups = self._groups()
        return cast(list[Group], list(map(TracedGroup, groups))) if current_trace() else groups

    @param_groups.setter
    def param_groups(self, groups: list[Group]) -> None:
        if current_trace() and "param_groups" in vars(self):
            raise CaptureError(
                f"capture: {user_line()} replaces an optimizer's groups, which a replay would not"
            )
        vars(self)["param_groups"] = groups

    def _groups(self) -> list[Group]:
        """The groups themselves. A captured step is recorded again if their members change."""
        groups: list[Group] | None = vars(self).get("param_groups")
        if groups is None:  # a subclass has made it a property
            return self.param_groups
        if trace := current_trace():
            trace.watches(vars(self), groups, *(group["params"] for group in groups))
            for group in groups:
                assumed(functools.partial(_holds_params, group, group["params"]))
        return groups

    def _watch_state(self) -> None:
        if trace := current_trace():
            state = getattr(self, "state", {})
            trace.watches(vars(self), state, *(x for x in state.values() if isinstance(x, dict)))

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
        for group in self._groups():
            clear_gradients(group["params"], set_to_none)

    def add_param_group(self, param_group: Group) -> None:
        """Add parameters, under the key "params", with any options other than the defaults."""
        if not isinstance(param_group, dict):
            raise TypeError(f"a parameter group must be a dict, not {type(param_group).__name__}")
        given = param_group["params"]
        if isinstance(given, set):
            raise TypeError("parameters must come in a fixed order, which a set does not have")
        params = [given] if isinstance(given, Tensor) else list(given)
        if params and all(isinstance(each, tuple) for each in params):
            param_group["param_names"] = [name for name, _ in params]
            params = [each for _, each in params]
        taken = {id(each) for group in self._groups() for each in group["params"]}
        for each in params:
            if not isinstance(each, Tensor):
                raise TypeError(f"only tensors can be optimized, not a {type(each).__name__}")
            if not each.is_leaf:
                raise ValueError("only leaves can be optimized, and this tensor has a history")
            if id(each) in taken:
                raise ValueError("a parameter appears in more than one group")
        param_group["params"] = params
        for name, default in self.defaults.items():
            if param_group.setdefault(name, default) is required:
                raise ValueError(f"the option {name!r} has no default, and a group lacks it")
        groups = self._groups()
        if groups and ("param_names" in param_group) != ("param_names" in groups[0]):
            raise ValueError("either all parameter groups have names for their members, or none")
        if len({id(each) for each in params}) < len(params):
            warnings.warn("a parameter group holds the same parameter twice", stacklevel=2)
        groups.append(param_group)

    def state_dict(self) -> dict[str, Any]:
        """The options and the state, with each parameter named by its position."""
        for hook in list(self._observers.before_saving.values()):
            hook(self)
        numbers: dict[int, int] = {}
        groups = [
            {name: value for name, value in group.items() if name != "params"}
            | {"params": [numbers.setdefault(id(p), len(numbers)) for p in group["params"]]}
            for group in self._groups()
        ]
        state = {numbers.get(id(key), key): self._saved_state(x) for key, x in self.state.items()}
        return self._revised({"state": state, "param_groups": groups}, self._observers.after_saving)

    def _saved_state(self, state: Any) -> Any:
        """One parameter's state in PyTorch's form. `__setstate__` undoes any change."""
        return state

    def _revised(self, state_dict: StateDict, hooks: dict[int, _Hook]) -> StateDict:
        for hook in list(hooks.values()):
            if (replacement := hook(self, state_dict)) is not None:
                state_dict = replacement
        return state_dict

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take a copy of the options and the state that `state_dict` gave."""
        saved = copy.deepcopy(self._revised(dict(state_dict), self._observers.before_loading))
        sizes = [
            [len(x["params"]) for x in each] for each in (saved["param_groups"], self.param_groups)
        ]
        if sizes[0] != sizes[1]:
            raise ValueError(f"the saved groups have {sizes[0]} parameters, and these {sizes[1]}")
        pairs = list(zip(saved["param_groups"], self.param_groups, strict=True))
        owners = {
            n: p for old, new in pairs for n, p in zip(old["params"], new["params"], strict=True)
        }
        state: defaultdict[Any, Any] = defaultdict(dict)
        for key, own in saved["state"].items():
            state[owners.get(key, key)] = _converted(own, owners[key]) if key in owners else own
        groups = [new | old | {"params": new["params"]} for old, new in pairs]
        if current_trace():
            self.param_groups = groups  # which refuses
        self.__setstate__({"state": state, "param_groups": groups})
        for hook in list(self._observers.after_loading.values()):
            hook(self)

    def register_step_pre_hook(self, hook: _Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` before each step. It may return new arguments."""
        return add_hook(self._observers.before_step, hook)

    def register_step_post_hook(self, hook: _Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` after each step."""
        return add_hook(self._observers.after_step, hook)

    def register_state_dict_pre_hook(self, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer)` at the start of `state_dict`."""
        return add_hook(self._observers.before_saving, hook, prepend=prepend)

    def register_state_dict_post_hook(self, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` at the end of `state_dict`. It may return another."""
        return add_hook(self._observers.after_saving, hook, prepend=prepend)

    def register_load_state_dict_pre_hook(
        self, hook: _Hook, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` before loading. It may return another."""
        return add_hook(self._observers.before_loading, hook, prepend=prepend)

    def register_load_state_dict_post_hook(
        self, hook: _Hook, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(optimizer)` after loading."""
        return add_hook(self._observers.after_loading, hook, prepend=prepend)


def _holds_params(group: Group, params: list[Tensor]) -> bool:
    return group["params"] is params


def _converted(state: Any, parameter: Tensor, key: object = None) -> Any:
    """Saved state on the parameter's device and, but for step counts, in its dtype."""
    if isinstance(state, Tensor):
        keeps_dtype = key == "step" or not parameter.is_floating_point()
        return state.to(parameter.device, state.dtype if keeps_dtype else parameter.dtype)
    if isinstance(state, dict):
        return {name: _converted(each, parameter, name) for name, each in state.items()}
    if type(state) in (list, tuple):
        return type(state)(_converted(each, parameter) for each in state)
    return state
