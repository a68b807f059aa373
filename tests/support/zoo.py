"""Seeded graphs on which mixing gains little, or power steps end exactly."""

import numpy as np

from tests.support.graphs import star


def zoo(size, seed):
    """Sources and targets by name. Each acyclic one comes again with its sinks looped."""
    random, rest = np.random.default_rng(seed), np.arange(1, size)
    citing = np.repeat(rest, 4)
    parents = {
        "binary tree": (rest, (rest - 1) // 2),
        "wide tree": (rest, (rest - 1) // 12),
        "random tree": (rest, random.integers(0, rest)),
        "deep tree": (rest, random.integers(np.maximum(rest - size // 30, 0), rest)),
        "citations": (citing, random.integers(0, citing)),
        "dependencies": (citing, random.integers(0, citing // 3 + 1)),
        "chain": (rest[:60], rest[:60] - 1),
        "star": (rest, rest * 0),
    }
    acyclic = {f"in {name}": links for name, links in parents.items()}
    acyclic |= {f"out {name}": links[::-1] for name, links in parents.items()}
    looped = {f"looped {name}": _looped(*links) for name, links in acyclic.items()}
    cells = np.arange(400).reshape(20, 20)
    grid = np.r_[cells[:-1], cells.T[:-1]].ravel(), np.r_[cells[1:], cells.T[1:]].ravel()
    sides = random.integers(0, size // 4, 2 * size), random.integers(size // 4, size, 2 * size)
    others = {
        "cycle": (np.arange(41), np.arange(1, 42) % 40),
        "two-way star": star(size),
        "bipartite": sides,
        "two-way bipartite": _two_way(*sides),
        "grid": grid,
        "looped grid": _looped(*grid),
        "two-way grid": _two_way(*grid),
    }
    sources, targets = looped["looped in citations"]
    back = random.integers(0, len(sources), 3)
    nearly = {
        "a few cycles": (np.r_[sources, targets[back]], np.r_[targets, sources[back]]),
        "a dead end": (np.r_[sources, size // 2], np.r_[targets, size]),
        "an isolated particle": (sources + 1, targets + 1),
    }
    return acyclic | looped | others | {f"citations with {k}": v for k, v in nearly.items()}


def nearly_acyclic(seed):
    """Links, maybe weighted, and maybe seeds. Most of the rank runs down long paths to self-links,
    but a few links lead back or to dead ends."""
    random = np.random.default_rng(seed)
    size, fan, depth = map(random.choice, ([100, 400, 1500], [1, 1, 2, 4], [1, 5, 20, 60]))
    later = np.repeat(np.arange(1, size), fan)
    earlier = random.integers(np.maximum(later - size // depth, 0), later)
    sources, targets = (later, earlier) if random.random() < 0.6 else (earlier, later)
    sinks = np.setdiff1d(targets, sources)
    looped = sinks[random.random(len(sinks)) < random.choice([1, 1, 1, 0.9, 0])]
    back = random.integers(0, len(sources), random.choice([0, 0, 1, 3, 10]))
    leaking = random.integers(0, size, random.choice([0, 0, 1, 3]))
    links = (
        np.r_[sources, looped, targets[back], leaking],
        np.r_[targets, looped, sources[back], size + np.arange(len(leaking))],
    )
    weights = random.uniform(0.1, 9, len(links[0])) if random.random() < 0.25 else None
    some = np.unique(random.choice(sources, 2))
    return (*links, weights), (some, some + 1) if random.random() < 0.25 else None


def _looped(sources, targets):
    sinks = np.setdiff1d(targets, sources)
    return np.r_[sources, sinks], np.r_[targets, sinks]


def _two_way(sources, targets):
    return np.r_[sources, targets], np.r_[targets, sources]
