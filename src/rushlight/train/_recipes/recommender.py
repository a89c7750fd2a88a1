"""Matrix factorisation with biases, on a CSV file of users' ratings of items."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from rushlight import nn, optim
from rushlight.graph.primitive import Array
from rushlight.io._errors import shown
from rushlight.tensor import Tensor
from rushlight.train._batches import split_indices
from rushlight.train._job import Data, Source
from rushlight.train._recipes import _arguments, _base
from rushlight.train._recipes._reading import path_of
from rushlight.train._recipes._sheet import Dialect, Sheet
from rushlight.train._recipes._vocabulary import UNKNOWN, Vocabulary
from rushlight.train._recipes._wording import counted, listed

_ROLES = ("user", "item")
_USERS = ("user", "customer", "reviewer", "member", "author", "u")
_ITEMS = ("item", "movie", "product", "book", "song", "track", "anime", "game", "business", "i")
#: The usual names of each column, the likeliest first. Case and punctuation do not count.
_USUAL = {
    "user": [*(f"{each} id" for each in _USERS), *_USERS, "user name"],
    "item": [*(f"{each} id" for each in _ITEMS), *_ITEMS, "isbn", "asin", "title"],
    "rating": ["rating", "ratings", "book rating", "score", "stars", "overall"],
}


class Scale(NamedTuple):
    """Of the training ratings."""

    mean: float
    deviation: float
    least: float
    most: float


class Factorisation(nn.Module):
    """A row of each table is a bias, and then the factors. Row 0, for strangers, stays zero."""

    def __init__(self, users: int, items: int, width: int, scale: Scale) -> None:
        super().__init__()
        self.users, self.items = (
            nn.Embedding(count + 1, width + 1, padding_idx=0, sparse=True)
            for count in (users, items)
        )
        for table in self.users, self.items:
            nn.init.normal_(table.weight[1:], std=0.01)
        self.scale = scale

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        return self.rating(self.users(users), self.items(items))

    def rating(self, user: Tensor, item: Tensor) -> Tensor:
        standard = user[:, 0] + item[:, 0] + (user[:, 1:] * item[:, 1:]).sum(1)
        rating = standard * self.scale.deviation + self.scale.mean
        return rating if self.training else rating.clamp(self.scale.least, self.scale.most)


class Recommender(_base.Labelling):
    defaults: ClassVar = {"capture": True, "batch_size": 512, "validation_split": 0.1}
    arity = 2

    def __init__(
        self,
        *,
        user: str = "",
        item: str = "",
        width: int = 32,
        penalty: float = 0.1,
        delimiter: str = "",
        decimal: str = "",
        encoding: str = "",
        skip_rows: int | None = None,
    ) -> None:
        self._given = {"user": str(user), "item": str(item)}
        self._width = _arguments.whole("width", width, 1, 1024)
        self._penalty = _arguments.share("penalty", penalty)
        self._dialect = Dialect.checked(delimiter, decimal, encoding, skip_rows)
        #: The name that each column had in training.
        self._columns: dict[str, str] = {}
        self._known = [Vocabulary(()) for _ in _ROLES]
        self._scale = Scale(0.0, 1.0, 0.0, 0.0)

    # Reading

    def data(self, source: Source) -> Data:
        names, ratings = self._read(source)
        train, held = split_indices(len(ratings), source.validation_split, source.seed)
        if not any(self._known):
            seen = ratings[train].astype(np.float64)
            spread = seen.mean(), seen.std() or 1, seen.min(), seen.max()
            self._scale = Scale(*map(float, spread))
        pairs = zip(self._known, names, strict=True)
        self._known = [known or Vocabulary(each[row] for row in train) for known, each in pairs]
        users, items = self._numbered(names, source)
        source.report(
            f"The model knows {counted(len(self._known[0]), 'user')} and "
            f"{counted(len(self._known[1]), 'item')}, rated from {self._scale.least:g} to "
            f"{self._scale.most:g}"
        )
        if not len(held):
            return Data((users, items, ratings))
        source.report(_baseline(items, ratings, train, held))
        return Data(*((users[rows], items[rows], ratings[rows]) for rows in (train, held)))

    def examples(self, source: Source) -> Any:
        names, ratings = self._read(source)
        return *self._numbered(names, source), ratings

    def inputs(self, source: Source) -> Any:
        sheet = Sheet(path_of(source, "a CSV file"), self._dialect, keeps_hollow_rows=True)
        names = [sheet.cells(self._position(sheet, x, self._given[x])) for x in _ROLES]
        return self.labelled(self._numbered(names, source), dict(zip(_ROLES, names, strict=True)))

    def _position(self, sheet: Sheet, role: str, given: str | None) -> int:
        candidates = [self._columns[role], *_USUAL[role]] if self._columns else _USUAL[role]
        if not (name := given or next(filter(sheet.has, candidates), None)):
            flag = "--target COLUMN" if role == "rating" else f"--config-args {role}=COLUMN"
            names = listed(list(sheet.names.values()))
            raise sheet.error(f"found no {role} column in the header {names}; name it with {flag}")
        return sheet.find(name)

    def _read(self, source: Source) -> tuple[list[list[str]], Array]:
        """The users, the items and the ratings of the rows that have all three."""
        sheet = Sheet(path_of(source, "a CSV file of ratings"), self._dialect)
        given = {**self._given, "rating": source.target}
        found = {role: self._position(sheet, role, name) for role, name in given.items()}
        if len(set(found.values())) < len(found):
            raise sheet.error("the user, the item and the rating must be three different columns")
        columns = {role: sheet.names[at] for role, at in found.items()}
        self._columns = self._columns or columns
        (ratings,) = sheet.numbers([found["rating"]]).values()
        is_whole = ~np.isnan(ratings)
        for role in _ROLES:
            is_whole &= [bool(each) for each in sheet.texts(found[role])]
        if not is_whole.any():
            raise sheet.error("no row has a user, an item and a rating")
        taken = ", ".join(f"{shown(name)} as the {role}" for role, name in columns.items())
        source.report(f"Read {counted(len(sheet), 'row')} from {sheet.path}, with {taken}")
        if lacking := int((~is_whole).sum()):
            source.report(f"Left out {counted(lacking, 'row')} without all three")
        sheet.keep(is_whole)
        return [sheet.cells(found[role]) for role in _ROLES], ratings[is_whole].astype(np.float32)

    def _numbered(self, names: Sequence[Sequence[str]], source: Source) -> list[Array]:
        found = [known.numbers(each) for known, each in zip(self._known, names, strict=True)]
        for role, numbers in zip(_ROLES, found, strict=True):
            if strangers := int((numbers == UNKNOWN).sum()):
                rows = counted(strangers, "row")
                source.report(f"An average {role} stands in for an unknown one in {rows}")
        return [each - UNKNOWN for each in found]

    def state_dict(self) -> dict[str, Any]:
        users, items = (each.names for each in self._known)
        return {"columns": self._columns, "users": users, "items": items, "scale": [*self._scale]}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._columns, self._scale = dict(state["columns"]), Scale(*state["scale"])
        self._known = [Vocabulary(state["users"] or ()), Vocabulary(state["items"] or ())]

    def retained(self, state: Mapping[str, Any], renewed: Mapping[str, bool]) -> Mapping[str, Any]:
        return _base.without(state, users=renewed["users.weight"], items=renewed["items.weight"])

    # Learning

    def model(self) -> nn.Module:
        users, items = map(len, self._known)
        _arguments.require_parameters((users + items) * (self._width + 1))
        return Factorisation(users, items, self._width, self._scale)

    def optimizer(self, model: nn.Module) -> optim.Optimizer:
        return optim.Adagrad(model.parameters(), lr=0.05)

    def forward(self, model: Any, batch: Any) -> Mapping[str, Any]:
        users, items, ratings = batch
        user, item = model.users(users), model.items(items)
        error = ((model.rating(user, item) - ratings) / self._scale.deviation).square().mean()
        if not model.training:
            return {"loss": error, "error": error}
        # Weight decay would touch every row. This touches only the batch's.
        size = (user.square() + item.square()).sum(1).mean()
        return {"loss": error + self._penalty * size, "error": error}

    def summarize(self, means: Mapping[str, float]) -> Mapping[str, float]:
        return {"loss": means["loss"], "rmse": math.sqrt(means["error"]) * self._scale.deviation}

    def answers(self, model: nn.Module, inputs: Sequence[Any], top_k: int) -> _base.Columns:
        return {"prediction": _base.rounded(model(*inputs))}


def _baseline(items: Array, ratings: Array, train: Array, held: Array) -> str:
    mean, size = ratings[train].mean(dtype=np.float64), items.max() + 1
    sums = np.bincount(items[train], ratings[train] - mean, size)
    # As if each item also had five ratings of the mean, which steadies the rarely rated.
    offsets = sums / (np.bincount(items[train], minlength=size) + 5)
    plain = _base.root_mean_square(ratings[held] - mean)
    by_item = _base.root_mean_square(ratings[held] - mean - offsets[items[held]])
    return f"Baseline: the mean has validation rmse {plain:.4f}, and each item's mean {by_item:.4f}"
