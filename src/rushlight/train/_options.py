"""The trainer's flags. Each is declared once, here, for the command line, TOML files and Python."""

from __future__ import annotations

import dataclasses
import math
import os
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from rushlight.errors import suggestion
from rushlight.train._errors import JobError

_LARGEST_FILE = 1 << 20
_Check = Callable[[Any], Any]


def _number(kind: type, wanted: str, holds: Callable[[float], bool]) -> _Check:
    def check(value: Any) -> Any:
        try:
            number = kind(str(value))
        except ValueError:
            raise ValueError(wanted) from None
        if not (abs(number) < math.inf and holds(number)):
            raise ValueError(wanted)
        return number

    return check


def _whole(least: int, most: int = 10**15) -> _Check:
    upper = "or more" if most == 10**15 else f"to {most:,}"
    return _number(int, f"a whole number of {least} {upper}", lambda n: least <= n <= most)


_positive = _number(float, "a number above 0", lambda x: x > 0)
_share = _number(float, "a share from 0 to below 1, such as 0.1", lambda x: 0 <= x < 1)


def _switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("true or false")
    return value


def _text(value: Any) -> str:
    if isinstance(value, bool | list | dict):
        raise ValueError("text")
    return str(value)


def _path(value: Any) -> Path:
    if not isinstance(value, str | os.PathLike) or not value or "\0" in os.fspath(value):
        raise ValueError("a path")
    return Path(os.path.expanduser(value)).absolute()  # noqa: PTH111 (it never raises)


def _patterns(value: Any) -> list[str]:
    return [_text(each) for each in (value if isinstance(value, list | tuple) else [value])]


def _one_of(*choices: str) -> _Check:
    def check(value: Any) -> Any:
        if value not in choices:
            raise ValueError(f"{', '.join(choices[:-1])} or {choices[-1]}")
        return value

    return check


def _pairs(value: Any) -> dict[str, Any]:
    """A comma starts a new pair only if a name and `=` follow it, so a value may hold commas."""
    if isinstance(value, Mapping):
        return {str(name).replace("-", "_"): each for name, each in value.items()}
    pairs: list[list[str]] = []
    for part in _text(value).split(",") if value else ():
        name, equals, rest = part.partition("=")
        if equals and (name := name.strip().replace("-", "_")).isidentifier():
            pairs.append([name, rest])
        elif pairs:
            pairs[-1][1] += f",{part}"
        else:
            raise ValueError("name=value pairs, separated by commas")
    return {name: text.strip() for name, text in pairs}


#: How long a flag's value lasts. That of `model` is remembered by every later command, that of
#: `run` by a resume, and a change in either changes the results. `habit` is remembered by a resume
#: too, but changes no result.
Scope = Literal["model", "run", "habit", "command"]


class Flag(NamedTuple):
    check: _Check
    metavar: str
    help: str
    scope: Scope
    #: The commands that take it.
    commands: tuple[str, ...]

    @property
    def is_switch(self) -> bool:
        return self.check is _switch

    @property
    def is_repeatable(self) -> bool:
        return self.check is _patterns


_TRAIN = ("train",)
_STEPPING = ("train", "checkgrad", "time")
_BATCHED = (*_STEPPING, "test", "predict")
_ALL = (*_BATCHED, "generate", "export")


def _flag(
    default: Any, check: _Check, metavar: str, scope: Scope, commands: tuple[str, ...], help: str
) -> Any:
    about = {"flag": Flag(check, metavar, help, scope, commands)}
    return dataclasses.field(default_factory=lambda: default, metadata=about)


# fmt: off
@dataclass(frozen=True, kw_only=True)
class Options:
    data: Path | None = _flag(None, _path, "PATH", "model", (*_BATCHED, "export"),
        "The file or folder that the job reads.")
    test_data: Path | None = _flag(None, _path, "PATH", "habit", _TRAIN,
        "More data, to test on after each pass.")
    target: str | None = _flag(None, _text, "COLUMN", "model", _STEPPING,
        "The column to predict.")
    config_args: dict[str, Any] = _flag({}, _pairs, "K=V,...", "model", _ALL,
        "Arguments for the job, such as width=128,layers=2.")
    save_dir: Path | None = _flag(None, _path, "DIR", "command", _ALL,
        "The run's folder. By default it is under runs/: a new one, or else the job's newest.")
    resume: bool = _flag(False, _switch, "", "command", _TRAIN,
        "Go on from the newest checkpoint, with the flags that the run had.")
    comment: str = _flag("", _text, "TEXT", "habit", _TRAIN,
        "A label to store with the run.")

    num_passes: int = _flag(10, _whole(1), "N", "habit", _TRAIN,
        "Passes over the training data.")
    batch_size: int = _flag(64, _whole(1), "N", "model", _BATCHED,
        "Samples in a batch.")
    seed: int = _flag(0, _whole(0, 2**32 - 1), "N", "model", (*_STEPPING, "generate"),
        "Seeds Rushlight's, Python's and NumPy's generators.")
    learning_rate: float | None = _flag(None, _positive, "RATE", "run", _TRAIN,
        "For the first group of parameters. The others keep their ratios to it.")
    learning_rate_schedule: str = _flag(
        "constant", _one_of("constant", "linear", "cosine"), "KIND", "run", _TRAIN,
        "constant, or a linear or cosine fall to zero at the end of the last pass.")
    warmup: float = _flag(0.0, _share, "SHARE", "run", _TRAIN,
        "The share of all steps over which the rate first rises from zero.")
    clip_norm: float | None = _flag(None, _positive, "NORM", "run", ("train", "time"),
        "Scale each optimizer's gradients down to this joint length.")
    clip_value: float | None = _flag(None, _positive, "LIMIT", "run", ("train", "time"),
        "Limit each element of each gradient to this magnitude.")
    accumulate: int = _flag(1, _whole(1), "N", "run", ("train", "time"),
        "Batches whose gradients make one update.")
    prev_batch_state: bool = _flag(False, _switch, "", "model", (*_STEPPING, "test"),
        "Recurrent layers start each batch from their last state. Batches are not shuffled.")

    validation_split: float = _flag(0.0, _share, "SHARE", "model", _STEPPING,
        "The share of the training data to hold out. It chooses the checkpoint best/.")
    monitor: str | None = _flag(None, _text, "METRIC", "run", _TRAIN,
        "The validation metric that chooses best/, in place of the loss. It stops training early.")
    patience: int | None = _flag(None, _whole(1), "N", "habit", _TRAIN,
        "Stop after so many validations without a new best. With --monitor it is 3 unless given.")
    test_period: int = _flag(0, _whole(0), "STEPS", "habit", _TRAIN,
        "Validate and test this often, besides after each pass.")
    saving_period: int = _flag(0, _whole(0), "STEPS", "habit", _TRAIN,
        "Save a checkpoint this often, besides after each pass.")
    keep_checkpoints: int = _flag(0, _whole(0), "N", "habit", _TRAIN,
        "Keep only the newest so many, and best/. 0 keeps all.")
    log_period: int = _flag(100, _whole(1), "STEPS", "habit", _TRAIN,
        "Print the samples seen and the recent and cumulative metrics this often.")
    statistics_period: int = _flag(100, _whole(0), "STEPS", "habit", _TRAIN,
        "Record each layer's statistics this often. 0 records none.")
    show_layer_stat: bool = _flag(False, _switch, "", "command", _TRAIN,
        "Print each layer's output mean, deviation, minimum and maximum with each log line.")

    init_model_path: Path | None = _flag(None, _path, "PATH", "command", _ALL,
        "Take the weights from this checkpoint, run, safetensors file or PyTorch file.")
    load_missing_parameter_strategy: str = _flag(
        "fail", _one_of("fail", "rand", "zero"), "HOW", "command", _ALL,
        "For a parameter that the file lacks: fail, rand (its usual first values) or zero.")
    reinit: list[str] = _flag([], _patterns, "PATTERN", "command", _STEPPING,
        "Do not load the parameters or layers that match, such as a head. It may be repeated.")
    freeze: list[str] = _flag([], _patterns, "PATTERN", "run", _STEPPING,
        "Do not train the parameters or layers that match. It may be repeated.")

    device: str | None = _flag(None, _text, "NAME", "run", _ALL,
        "cpu, cuda, opencl:1, or auto for the best device that works.")
    use_gpu: bool = _flag(False, _switch, "", "run", _ALL,
        "Use the best GPU back end, or fail.")
    gpu_id: int | None = _flag(None, _whole(0), "N", "run", _ALL,
        "Which of its devices, from 0. It implies --use-gpu.")
    parallel_nn: bool = _flag(False, _switch, "", "run", _ALL,
        "Put each layer on the device that the job's layer_devices gives it.")
    trainer_count: int | None = _flag(None, _whole(1, 1024), "N", "habit", _ALL,
        "Threads on the CPU, by default one for each core. On GPUs, replicas, each with a device.")
    enable_parallel_vector: int | None = _flag(None, _whole(1), "N", "habit", _ALL,
        "The least number of elements at which an elementwise kernel is split across threads.")
    num_workers: int = _flag(0, _whole(0, 256), "N", "run", _BATCHED,
        "Processes that load data.")
    capture: bool = _flag(False, _switch, "", "run", ("train", "time"),
        "Record the step once and replay it, without its Python. The recipes do.")

    predict_file: Path | None = _flag(None, _path, "FILE", "habit", ("train", "predict"),
        "Write predictions here as CSV. In train, those for the validation data after each pass.")
    beam_size: int = _flag(1, _whole(1, 10_000), "N", "habit", ("train", "predict", "generate"),
        "The width of the beam in generate, and the number of classes to give in a prediction.")
    prompt: str = _flag("", _text, "TEXT", "command", ("generate",),
        "The text to go on from.")
    length: int = _flag(200, _whole(1, 10**7), "N", "command", ("generate",),
        "How many tokens to add.")
    temperature: float = _flag(1.0, _positive, "T", "command", ("generate",),
        "Below 1, likely tokens become likelier.")
    top_k: int | None = _flag(None, _whole(1), "K", "command", ("generate",),
        "Sample only from so many of the likeliest tokens. 1 is greedy.")
    top_p: float | None = _flag(
        None, _number(float, "a share above 0, up to 1", lambda x: 0 < x <= 1), "P", "command",
        ("generate",), "Sample only from the likeliest tokens that hold this much probability.")
    output: Path | None = _flag(None, _path, "FILE", "command", ("export",),
        "A file ending in .onnx, .safetensors or .pt. By default, model.onnx in the run's folder.")
    checkgrad_eps: float = _flag(1e-5, _positive, "EPS", "command", ("checkgrad",),
        "The relative change in the loss that each perturbation aims for.")
    num_steps: int = _flag(30, _whole(1), "N", "command", ("time",),
        "How many steps to time, after warming up.")
# fmt: on


FLAGS: dict[str, Flag] = {each.name: each.metadata["flag"] for each in dataclasses.fields(Options)}


def spelt(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def checked(values: Mapping[str, Any]) -> dict[str, Any]:
    """Values as `Options` holds them, by names with underscores. None stands for one not given."""
    result: dict[str, Any] = {}
    for key, value in values.items():
        if (name := key.replace("-", "_")) not in FLAGS:
            raise JobError(f"there is no flag {key!r:.100}{suggestion(name, FLAGS)}")
        try:
            result |= {} if value is None else {name: FLAGS[name].check(value)}
        except ValueError as error:
            raise JobError(f"{spelt(name)}: expected {error}, not {value!r:.100}") from None
    return result


def read_file(path: Path) -> dict[str, Any]:
    """The flags in a TOML file. Its paths start from its own folder."""
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
        if len(content) > _LARGEST_FILE:
            raise JobError("a file of flags may take at most 1 MB")
        is_wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))
        values = tomllib.loads(content.decode("utf-16" if is_wide else "utf-8-sig"))
        for key, value in values.items():
            flag = FLAGS.get(key.replace("-", "_"))
            if flag and flag.check is _path and isinstance(value, str) and value:
                if not value.isprintable():
                    raise JobError(f"{key}: a backslash has made a control character; use /")
                values[key] = value if value.startswith("~") else path.parent / value
        return checked(values)
    except OSError as error:
        raise JobError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise JobError(f"{path}: it is not Unicode text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise JobError(f"{path}: {error}") from None


def stored(options: Options) -> dict[str, Any]:
    """The flags that a checkpoint remembers."""
    values = {name: getattr(options, name) for name in FLAGS if FLAGS[name].scope != "command"}
    return {name: str(each) if isinstance(each, Path) else each for name, each in values.items()}
