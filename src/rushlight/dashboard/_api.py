"""What each address under `/api/` answers. docs/dashboard.md describes them."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from rushlight import runs
from rushlight.dashboard import _curves
from rushlight.dashboard._catalog import Catalog
from rushlight.dashboard._findings import verdict_on
from rushlight.dashboard._layers import History, model_of
from rushlight.dashboard._query import LAST_STEP, Query
from rushlight.dashboard._summaries import Summaries, scored
from rushlight.runs._format import storable
from rushlight.runs._reader import spread

VERSION = 1
MOST_BUCKETS, MOST_LAYER_BUCKETS, MOST_HISTOGRAMS, MOST_ITEMS = 10_000, 1000, 200, 500

Answer = dict[str, Any]


class Api:
    def __init__(self, catalog: Catalog, summaries: Summaries) -> None:
        self._catalog, self._summaries = catalog, summaries

    def listing(self, _: Query) -> Answer:
        return {
            "version": VERSION,
            "folder": storable(self._catalog.root.name),
            "runs": self._summaries.all(),
            "complete": self._catalog.listing().is_complete,
        }

    def run(self, query: Query) -> Answer:
        with self._catalog.reader(query.run) as reader:
            return self._summaries.of(query.run) | {
                "metrics": scored(reader._metrics_of(query.worker)),
                "names": reader.names(worker=query.worker),
                "workers": list(map(vars, reader.workers())),
                "resumes": [each._asdict() for each in reader.resumes()],
            }

    def series(self, query: Query) -> Answer:
        buckets = query.whole("buckets", 1, MOST_BUCKETS, default=1000)
        first = query.whole("first", -LAST_STEP, LAST_STEP, default=-LAST_STEP)
        last = query.whole("last", first, LAST_STEP, default=LAST_STEP)
        name, split = query.text("name"), query.optional("split") or "train"
        whole = self._catalog.reader(query.run).series(name, split, worker=query.worker)
        return _curves.drawn(_curves.between(whole, first, last), buckets)

    def layers(self, query: Query) -> Answer:
        buckets = query.whole("buckets", 0, MOST_LAYER_BUCKETS, default=100)
        model = model_of(self._catalog.file(query.run), query.worker)
        only, curves = query.optional("layer"), query.optional("curves")

        def described(each: History) -> Answer:
            kept = {
                name: series.downsampled(buckets)
                for name, series in each.curves.items()
                if buckets and only in (None, each.layer.name)
                if curves is None or name in curves.split(",")
            }
            return vars(each.layer) | {
                "tensors": [{"kind": kind, "name": name} for kind, name in each.tensors],
                "curves": {
                    name: {"steps": x.steps, "values": x.values, "seconds": x.seconds}
                    for name, x in kept.items()
                },
            }

        return {"layers": list(map(described, model.layers)), "edges": model.edges}

    def histograms(self, query: Query) -> Answer:
        name, kind, worker = query.text("name"), query.text("kind"), query.worker
        most = query.whole("most", 1, MOST_HISTOGRAMS, default=20)
        with self._catalog.reader(query.run) as reader:
            if kind == "logged":
                items = [x for x in reader.items("histogram", worker=worker) if x.name == name]
                found: list[Any] = [reader.content(each) for each in spread(items, most)]
            else:
                found = reader.histograms(name, kind, worker=worker, most=most)
        return {"histograms": list(map(vars, found))}

    def items(self, query: Query) -> Answer:
        groups = defaultdict(list)
        for each in self._catalog.reader(query.run).items(worker=query.worker):
            groups[each.kind, each.name].append({"id": each.id, "step": each.step})
        return {
            "items": [
                {"kind": kind, "name": name, "versions": spread(versions, MOST_ITEMS)}
                for (kind, name), versions in groups.items()
            ]
        }

    def item(self, query: Query) -> Answer | bytes:
        """Bytes are a PNG file."""
        content = self._catalog.reader(query.run).content(query.whole("id", 0, LAST_STEP))
        if isinstance(content, runs.Histogram):
            return vars(content)
        return {"text": content} if isinstance(content, str) else content

    def findings(self, query: Query) -> Answer:
        file, worker = self._catalog.file(query.run), query.worker
        types = {each.layer.name: each.layer.type for each in model_of(file, worker).layers}
        findings, judged = verdict_on(file, worker)
        return {
            "findings": [vars(x) | {"types": [types[name] for name in x.layers]} for x in findings],
            "judged": judged,
        }
