"""The failures that rankd explains to its user."""


class RankdError(Exception):
    """A failure whose message names the cause and, where there is one, the remedy."""


class InputError(RankdError, ValueError):
    """A graph, file or setting that cannot be ranked."""


class ConvergenceError(RankdError):
    """The solver stopped before it reached the tolerance."""


class BackendError(RankdError):
    """The hardware or library asked for is missing, or has too little memory."""
