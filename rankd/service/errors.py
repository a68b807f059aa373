"""The ways in which the daemon refuses a call. Each names its gRPC status."""

from rankd.base.errors import RankdError


class ServiceError(RankdError):
    """A refusal whose message is fit for the caller."""

    status = "INTERNAL"


class NotFoundError(ServiceError):
    """There is no such particle, write or window."""

    status = "NOT_FOUND"


class DeniedError(ServiceError):
    """The caller may not make this call."""

    status = "PERMISSION_DENIED"


class LimitError(ServiceError):
    """A quota or the memory would be exceeded."""

    status = "RESOURCE_EXHAUSTED"


class DiskError(LimitError):
    """The disk did not take a write. Nothing of it was stored."""


class ConflictError(ServiceError):
    """A batch id has been used for other content."""

    status = "ALREADY_EXISTS"


class PreconditionError(ServiceError):
    """The call does not suit the daemon as things stand: its windows, its algorithm or its mode."""

    status = "FAILED_PRECONDITION"


class StoreError(ServiceError):
    """The store is damaged, or cannot be opened."""

    status = "DATA_LOSS"


class StoppingError(ServiceError):
    """The call may succeed later, or on the next daemon."""

    status = "UNAVAILABLE"

    def __init__(self, message: str = "the daemon is stopping") -> None:
        super().__init__(message)
