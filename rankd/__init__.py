"""PageRank and cyberrank with the same bits on every machine, and a Merkle root of the values."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rankd.api import cyberrank, pagerank, personalized
    from rankd.engine import Engine
    from rankd.errors import BackendError, ConvergenceError, InputError, RankdError
    from rankd.rank.settings import Settings
    from rankd.ranking import Ranking
    from rankd.similar.index import Neighbours, VectorIndex, nearest
    from rankd.window import Window

__all__ = [
    "BackendError",
    "ConvergenceError",
    "Engine",
    "InputError",
    "Neighbours",
    "RankdError",
    "Ranking",
    "Settings",
    "VectorIndex",
    "Window",
    "cyberrank",
    "nearest",
    "pagerank",
    "personalized",
]

_HOMES = ("errors", "rank.settings", "engine", "api", "similar.index")  # the lightest first


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `rankd --help` and the verifier load no heavy library."""
    if name in __all__:
        for home in _HOMES:
            if hasattr(module := import_module(f"rankd.{home}"), name):
                return getattr(module, name)
    raise AttributeError(f"module 'rankd' has no attribute {name!r}")
