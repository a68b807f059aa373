"""The option `missing`, which files, Python calls and the daemon's client all take."""

from rankd.base.errors import InputError
from rankd.base.spelling import spell


def skips(missing: str) -> bool:
    """Whether this asks to leave out the names that are no particles."""
    if missing not in ("error", "ignore"):
        raise InputError(f"{spell('missing')} is error or ignore, not {missing!r}")
    return missing == "ignore"
