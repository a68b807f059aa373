"""The NetworkX back end: `nx.pagerank(G, backend="rankd")`.

NetworkX imports this module whenever it is itself imported, so the engine is loaded only on use.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from rankd.base.errors import BackendError, ConvergenceError, InputError

if TYPE_CHECKING:
    from rankd.engine import Engine
    from rankd.rank.settings import Settings
    from rankd.window import Window


def info() -> dict[str, Any]:
    docs = "`tol` bounds the L1 error of the whole result, where `max_iter` allows."
    return {
        "backend_name": "rankd",
        "project": "rankd",
        "package": "rankd",
        "short_summary": "PageRank on GPUs and CPUs, with the same bits on both.",
        "functions": {"pagerank": {"additional_docs": docs}},
    }


@dataclass
class BackendGraph:
    """A NetworkX graph, read afresh by each call so that an edited weight is never missed."""

    __networkx_backend__ = "rankd"

    graph: Any

    def is_directed(self) -> bool:
        return bool(self.graph.is_directed())

    def is_multigraph(self) -> bool:
        return bool(self.graph.is_multigraph())


def convert_from_nx(graph: Any, *_: Any, **__: Any) -> BackendGraph:
    # With no copy made, there is nothing for NetworkX to cache or to warn may be stale.
    (getattr(graph, "__networkx_cache__", None) or {}).get("backends", {}).pop("rankd", None)
    return BackendGraph(graph)


def convert_to_nx(result: Any, **_: Any) -> Any:
    return result.graph if isinstance(result, BackendGraph) else result


def can_run(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool | str:
    alpha = args[1] if len(args) > 1 else kwargs.get("alpha", 0.85)
    return True if 0 < alpha < 1 else "alpha must lie strictly between 0 and 1"


@contextmanager
def _declining() -> Iterator[None]:
    """NetworkX then serves the call itself, unless the caller asked for this back end."""
    try:
        yield
    except (InputError, BackendError) as error:
        raise NotImplementedError(str(error)) from error


@_declining()
def pagerank(
    G: BackendGraph,
    alpha: float = 0.85,
    personalization: Any = None,
    max_iter: int = 100,
    tol: float = 1e-6,
    nstart: Any = None,
    weight: Any = "weight",
    dangling: Any = None,
) -> dict[Any, float]:
    import networkx as nx
    import numpy as np

    from rankd.engine import Engine
    from rankd.formats.read.graph_objects import networkx_links
    from rankd.rank.settings import Settings

    nodes = list(G.graph)
    if not nodes:
        return {}
    if max_iter < 1:
        raise nx.PowerIterationFailedConvergence(max_iter)
    links, engine = networkx_links(G.graph, weight), Engine("pagerank")
    engine.grow(len(nodes))
    engine.add_links(links.sources, links.targets, weights=links.weights)
    # The answer does not depend on the start. But the caller may count on it to save steps.
    settings = Settings(alpha, tol, max_iterations=max_iter if nstart is None else None)

    ranks = _solve(engine, settings, _seeds(nodes, personalization)).values()
    if dangling is not None:
        # Rank is linear in what is injected. `kept` of this result came from teleporting; the
        # rest came from dangling nodes, and must follow their own vector instead.
        stuck = np.bincount(links.sources, links.weights, len(nodes)) == 0
        kept = (1 - alpha) / (1 - alpha + alpha * ranks[stuck].sum())
        theirs = _solve(engine, settings, _seeds(nodes, dangling)).values()
        ranks = kept * ranks + (1 - kept) * theirs
    return dict(zip(nodes, ranks.tolist(), strict=True))


def _seeds(nodes: list[Any], weights: Any) -> tuple[list[int], list[float]] | None:
    if weights is None:
        return None
    seeds = {number: float(weights.get(node, 0)) for number, node in enumerate(nodes)}
    if not any(seeds.values()):
        raise ZeroDivisionError("no node of the graph has a weight above 0")  # as NetworkX does
    return list(seeds), list(seeds.values())


def _solve(engine: "Engine", settings: "Settings", seeds: Any) -> "Window":
    """Reach `tol` in L1 if the steps allow, and else settle for what NetworkX would."""
    import networkx as nx

    assert settings.tolerance is not None
    try:
        return engine.rank(settings, seeds, hash_now=False)
    except ConvergenceError:
        pass
    # NetworkX stops once a step changes less than `tol` for each node.
    change = engine.particles * settings.tolerance
    loose = change * settings.damping / (1 - settings.damping)
    limit = settings.max_iterations
    if seeds is not None and limit:
        # Its steps start from the even vector, as counted ones do here, and may need fewer.
        bound = engine.rank(replace(settings, iterations=limit), seeds, hash_now=False).bound
        limit = None if bound is not None and bound <= loose else limit
    try:
        settled = replace(settings, tolerance=loose, max_iterations=limit)
        return engine.rank(settled, seeds, hash_now=False)
    except ConvergenceError as error:
        raise nx.PowerIterationFailedConvergence(settings.limit) from error
