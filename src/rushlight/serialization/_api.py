"""`save` and `load` as far as their arguments go. What does the work is imported on first use."""

from __future__ import annotations

import os
import pickle
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from io import TextIOBase
from pathlib import Path
from typing import IO, Any

from rushlight.io._atomic import replacing
from rushlight.io._errors import FormatError
from rushlight.tensor import Tensor, placing

File = str | os.PathLike[str] | IO[bytes]
MapLocation = (
    str | placing.device | Mapping[str, str] | Callable[[Tensor, str], Tensor | None] | None
)


def save(
    obj: object,
    f: File,
    pickle_module: Any = pickle,
    pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    """Write tensors, and whatever holds them, to a path or a binary file.

    A path is replaced atomically. Tensors that share a storage still do when they are loaded, and
    a view takes its whole storage along: `clone` it to save its own elements only.
    """
    from rushlight.serialization import _writing

    write = _writing.write if _use_new_zipfile_serialization else _writing.write_legacy
    if not isinstance(f, str | os.PathLike):
        if not hasattr(f, "write"):
            raise AttributeError(f"save: expected a path or a binary file, got {type(f).__name__}")
        write(f, obj, pickle_module, pickle_protocol)
        return
    if not Path(f).parent.is_dir():
        raise RuntimeError(f"save: the folder {Path(f).parent} does not exist")
    with replacing(f) as file:
        write(file, obj, pickle_module, pickle_protocol)


def load(
    f: File,
    map_location: MapLocation = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    **pickle_load_args: Any,
) -> Any:
    """Read what `save` or `torch.save` wrote.

    Tensors go back to their devices unless `map_location` names another, maps names to names, or
    is a function of a storage and its device's name. Only tensors, plain data and what
    `add_safe_globals` allows are built; with `weights_only=False`, a file can run any code.
    With `mmap`, elements stay on disk until they are used.
    """
    from rushlight.serialization import _reading

    if weights_only is not None and not weights_only:
        pickle_module = pickle_module or pickle
    elif pickle_module is not None:
        raise RuntimeError("load: a pickle_module can run any code, so it needs weights_only=False")
    path = Path(f) if isinstance(f, str | os.PathLike) else None
    if path is None and not hasattr(f, "seek"):
        raise AttributeError(f"load: expected a path or a file that can seek, got {f!r:.60}")
    if isinstance(f, TextIOBase):
        raise TypeError("load: the file is open as text; open it with 'rb'")
    if path is None and mmap:
        raise ValueError("load: mmap needs a path, not an open file")
    options = _reading.Options(map_location, bool(mmap), pickle_module, pickle_load_args)
    opened: Any = nullcontext(f) if path is None else path.open("rb")
    try:
        with opened as file:
            return _reading.read(file, options, "" if path is None else path.suffix)
    except FormatError as error:
        raise RuntimeError(f"load: {path or 'the file'}: {error}") from None
