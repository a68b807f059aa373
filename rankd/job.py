"""One ranking, or one batch of queries, from files to results, as every shard runs it."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from rankd.base.arrays import Array
from rankd.base.display import quote
from rankd.base.errors import InputError
from rankd.base.memory import give_back, peak
from rankd.cluster.collectives import Cluster
from rankd.engine import Engine
from rankd.formats.labels import ids_of, names_of
from rankd.formats.options import ReadOptions
from rankd.formats.placement import placed
from rankd.formats.read import side
from rankd.formats.read.directory import Directory
from rankd.formats.read.files import open_graph
from rankd.formats.spread_ids import SpreadIds, open_spread
from rankd.formats.write.files import check_output, keeps_types, write_ranks, write_table
from rankd.graph.inflow import Inflow
from rankd.graph.input import GraphInfo, Labels, Links, Reader, Reading
from rankd.merkle.statement import Statement
from rankd.names.strings import Arrow, Strings, numbers_to_arrow
from rankd.rank.queries import Answer
from rankd.rank.queries.answers import answer_all, queries_of
from rankd.rank.settings import Settings
from rankd.window import Window

if TYPE_CHECKING:
    from rankd.merkle.naming import Naming


@dataclass(frozen=True)
class Job:
    """What the command was asked to read, compute and write."""

    paths: Sequence[Path]
    options: ReadOptions
    settings: Settings
    backend: str
    top: int
    out: Path | None
    stated: bool = False  # whether the result has a statement
    prove: Sequence[str] = ()  # and proofs for these particles
    explain: Sequence[str] = ()  # particles whose in-links to show
    among: Path | None = None  # a list of the particles to which queries are limited
    epsilon: float | None = None


def run(job: Job, cluster: Cluster, status: Callable[[str], None]) -> dict[str, Any]:
    """Gives what `--json` prints, which is whole on the leader alone."""
    start = time.perf_counter()
    graph, engine, seconds = _load(job, cluster, status)
    proved, seeds = _numbers(job.prove, graph, engine, "prove"), cluster.broadcast(graph.seeds)
    explained = _numbers(job.explain, graph, engine, "explain")
    window = engine.rank(
        job.settings,
        seeds,
        lambda step, distance: status(f"iteration {step}, within {distance:.1e}"),
    )
    seconds |= window.seconds | {"read": seconds["read"] + window.seconds["read"]}
    stated: dict[str, Any] = {}
    if job.stated:
        status("hashing the input")
        stating, state = time.perf_counter(), engine.stating(window, job.settings, seeds)
        stated = _stated(window, state, graph, engine, proved) | {
            "order": job.options.order or "first"
        }
        seconds["statement"] = time.perf_counter() - stating
    status("writing the results")
    writing = time.perf_counter()
    numbers, values = window.top(job.top)
    notes = graph.notes + (_write(job.out, window, graph.labels, cluster) if job.out else [])
    best = _entries(names_of(numbers, graph.labels), values)
    seconds |= {"write": time.perf_counter() - writing, "total": time.perf_counter() - start}
    shards = zip(window.shards, cluster.allgather(peak()), strict=True)
    return {
        "algorithm": window.algorithm,
        "method": window.method,
        "root": window.root.hex(),
        "subtree_roots": window.subtree_roots.hex(),
        "particles": window.particles,
        "links": window.links,
        "iterations": window.iterations,
        "products": window.products,
        "solver": window.solver,
        "error_bound": window.bound,
        "backend": window.backend,
        "shards": len(window.shards),
        "by_shard": [asdict(shard) | {"peak_host_bytes": most} for shard, most in shards],
        "seconds": seconds,
        "device": engine.backend.description,
        "transport": cluster.transport,
        **stated,
        "top": best,
        **({"explained": _explained(job, window, graph, engine, explained)} if explained else {}),
        "notes": notes,
    }


def run_queries(job: Job, cluster: Cluster, status: Callable[[str], None]) -> dict[str, Any]:
    """The same for the best particles near each of `job.options.queries`."""
    start = time.perf_counter()
    graph, engine, _ = _load(job, cluster, status)
    matrix, queries = engine.transition_matrix(), cluster.broadcast(graph.queries)
    status(f"answering {len(queries):,} queries")
    solving = time.perf_counter()
    asked = job.top, job.settings, job.epsilon, _among(job, graph, engine)
    seed_sets = map(side.known_seeds, queries.values())
    answers = answer_all(matrix, queries_of(seed_sets, engine.particles, *asked))
    seconds = {"load": solving - start, "iterate": time.perf_counter() - solving}
    if not cluster.leads:
        return {}
    names = names_of(np.concatenate([each.numbers for each in answers]), graph.labels)
    ends = accumulate(len(each.numbers) for each in answers)
    results = [
        {
            "query": query,
            "iterations": each.iterations,
            "error_bound": each.bound,
            "swept": each.swept,
            "top": _entries(names[end - len(each.numbers) : end], each.values),
        }
        for query, each, end in zip(queries, answers, ends, strict=True)
    ]
    notes = graph.notes + (
        _write_answers(job.out, queries, answers, graph.labels) if job.out else []
    )
    return {
        "queries": results,
        "method": answers[0].method,
        "particles": engine.particles,
        "backend": engine.backend.name,
        "device": engine.backend.description,
        "shards": cluster.shards,
        "seconds": seconds | {"total": time.perf_counter() - start},
        "notes": notes,
    }


def _load(
    job: Job, cluster: Cluster, status: Callable[[str], None]
) -> tuple[GraphInfo, Engine, dict[str, float]]:
    start = time.perf_counter()
    with cluster.agreed():
        if job.out and cluster.leads:
            check_output(job.out, arrays=job.options.queries is None)
    reader, backend = _open(job, cluster, status)
    seconds = {"read": time.perf_counter() - start}
    engine = Engine(reader.algorithm, backend, cluster)
    seconds = {"start": time.perf_counter() - start - seconds["read"]} | seconds
    reader.offer(engine.backend)
    graph = engine.load(reader)
    status("building the matrix")
    if cluster.shards > 1:  # dealing links out leaves much of the heap free, but not returned
        engine.snapshot()
        give_back()
    return graph, engine, seconds


def _open(job: Job, cluster: Cluster, status: Callable[[str], None]) -> tuple[Reader, str]:
    """This shard's links, and the back end for them. Finding either out may take some reading."""
    status("reading")
    reader = None
    if cluster.shards > 1 and not job.options.numbered and job.options.order != "sorted":
        reader = open_spread(job.paths, job.options, cluster, whole=job.stated or bool(job.explain))
    with cluster.agreed():
        reader = reader or open_graph(job.paths, job.options, cluster.shard, cluster.shards)
    reader = replace(reader, reading=_counted(reader, cluster, status))
    if cluster.shards > 1:
        return reader, job.backend
    return placed(reader, job.backend, job.settings, job.paths)


def _numbers(names: Sequence[str], graph: GraphInfo, engine: Engine, verb: str) -> list[int]:
    """Of the particles asked about, on all shards. A misspelt one fails before the ranking."""
    if not names:
        return []
    cluster, directory = engine.cluster, Directory(graph.labels, engine.particles)
    numbers = cluster.broadcast([directory.number(name) for name in names if cluster.leads])
    if None in numbers:
        raise InputError(f"there is no particle {quote(names[numbers.index(None)])} to {verb}")
    return cast(list[int], numbers)


def _stated(
    window: Window,
    state: Callable[["Naming"], Statement],
    graph: GraphInfo,
    engine: Engine,
    proved: list[int],
) -> dict[str, Any]:
    """The statement's keys, and any proofs. The leader alone has the names."""
    from rankd.merkle.naming import Naming, named_proof, names_tree  # which loads the CPU back end

    cluster, counts = engine.cluster, (engine.particles, engine.neurons)
    statement = state(
        cast(Naming, cluster.broadcast(Naming.of(graph, *counts) if cluster.leads else None))
    )
    proofs = list(map(window.prove, proved))
    if not (proofs and cluster.leads):
        return statement.document()
    tree, names = (
        names_tree(graph.labels, engine.particles),
        names_of(np.array(proved), graph.labels),
    )
    named = (
        named_proof(name, proof, tree, window.algorithm).document(statement)
        for name, proof in zip(names.to_pylist(), proofs, strict=True)
    )
    return statement.document() | {"proofs": list(named)}


def _explained(
    job: Job, window: Window, graph: GraphInfo, engine: Engine, numbers: list[int]
) -> list[dict[str, Any]]:
    """Each particle with the `top` sources of its rank, on the leader."""
    inflow = Inflow.of(engine.snapshot()[0], engine.cluster, graph.stakes, graph.degrees)
    values = window.values()
    if not engine.cluster.leads:
        return []
    entries = _entries(names_of(np.array(numbers), graph.labels), values[numbers])
    for entry, number in zip(entries, numbers, strict=True):
        sources, passed = inflow.into(number, values, job.settings.damping)
        entry["sources"] = _entries(names_of(sources[: job.top], graph.labels), passed[: job.top])
        entry["total"] = len(sources)
    return entries


def _among(job: Job, graph: GraphInfo, engine: Engine) -> Array | None:
    """The numbers, on all shards, of the listed names that are particles."""
    numbers = None
    with engine.cluster.agreed():
        if job.among and engine.cluster.leads:
            find = Directory(graph.labels, engine.particles).in_rows
            numbers = side.read_particles(job.among, job.options.encoding, find)
            if not len(numbers):
                raise InputError(f"{job.among} lists no particle of the graph: give a name a line")
    return engine.cluster.broadcast(numbers)


def _entries(names: Arrow, values: Array) -> list[dict[str, Any]]:
    rows = zip(names.to_pylist(), values.tolist(), strict=True)
    return [{"particle": name, "value": value} for name, value in rows]


def _write_answers(
    path: Path, queries: Iterable[str], answers: list[Answer], labels: Labels | None
) -> list[str]:
    owners = np.repeat(np.arange(len(answers)), [len(each.values) for each in answers])
    titles = Strings.of(queries).to_arrow().take(numbers_to_arrow(owners))
    ranks = numbers_to_arrow(np.concatenate([each.values for each in answers]))
    numbers = np.concatenate([each.numbers for each in answers])
    ids = (ids_of if keeps_types(path) else names_of)(numbers, labels)
    kinds = {"query": titles.type, "particle": ids.type}
    return write_table(path, kinds, np.float64, iter([(titles, ids, ranks)]))


def _counted(reader: Reader, cluster: Cluster, status: Callable[[str], None]) -> Reading:
    links, whose = 0, " by the leader" if cluster.shards > 1 else ""
    while isinstance(step := reader.advance(), Links):
        links += len(step)
        status(f"{links:,} links read{whose}")
        yield step
    return step


def _write(path: Path, window: Window, labels: Labels | None, cluster: Cluster) -> list[str]:
    spread = labels if isinstance(labels, SpreadIds) else None
    led = _LedWindow(window, cluster, spread)
    if cluster.leads:
        return write_ranks(path, led, spread.bare if spread else labels, window.device)
    for _ in getattr(led, cluster.broadcast(""))():
        pass
    return []


class _LedWindow:
    """A window whose leader tells the other shards which stream the writer chose.

    With `spread` ids, it gives those in place of numbers.
    """

    def __init__(self, window: Window, cluster: Cluster, spread: SpreadIds | None) -> None:
        self._window, self._cluster, self._spread = window, cluster, spread
        self.particles, self.dtype = window.particles, window.dtype

    def ranked(self) -> Iterator[tuple[Array, Array]]:
        self._announce("ranked")
        for numbers, values in self._window.ranked():
            yield self._spread.bits(numbers) if self._spread else numbers, values

    def chunks(self) -> Iterator[Array]:
        self._announce("chunks")
        return self._window.chunks()

    def _announce(self, stream: str) -> None:
        if self._cluster.leads:
            self._cluster.broadcast(stream)
