"""Answers in one batch the requests that queued up during the last. None waits to fill one."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Generic, TypeAlias, TypeVar

from rankd.base.errors import ConvergenceError, InputError
from rankd.service.edge.stalls import CALLER, LOOK_SECONDS
from rankd.service.errors import NotFoundError, StoppingError

GONE = "the caller has gone"

Request = TypeVar("Request")
Reply = TypeVar("Reply")

# Gives the batch's requests. Asked only once work can start, so that latecomers are among them.
Take: TypeAlias = Callable[[], list[Request]]
# Gives the places, in the batch, of the requests whose callers have gone.
Gone: TypeAlias = Callable[[], list[int]]


@dataclass(eq=False)
class _Ticket(Generic[Request, Reply]):
    request: Request
    present: Callable[[], bool]  # whether its caller still waits
    alone: bool = False  # it failed in a batch, and is tried again by itself
    reply: Future[Reply] = field(default_factory=Future)


class Batcher(Generic[Request, Reply]):
    """One batch runs at a time, on the thread of the caller who has waited longest.

    `run(take, gone)` gives a reply to each request. Those for callers who have gone are not read.
    """

    def __init__(self, run: Callable[[Take[Request], Gone], Sequence[Reply]], size: int) -> None:
        self._run, self._size, self._changed = run, size, threading.Condition()
        self._waiting: list[_Ticket[Request, Reply]] = []
        self._busy = False

    def answer(self, request: Request) -> Reply:
        ticket: _Ticket[Request, Reply] = _Ticket(request, CALLER.get().is_present)
        with self._changed:
            self._waiting.append(ticket)
        while self._must_lead(ticket):
            try:
                self._lead(ticket)
            finally:
                with self._changed:
                    self._busy = False
                    self._changed.notify_all()
        return ticket.reply.result()

    def _must_lead(self, ticket: _Ticket[Request, Reply]) -> bool:
        """Waits until the ticket is answered, or the next batch is for its caller to run."""
        with self._changed:
            while not ticket.reply.done():
                if not self._busy and self._waiting[0] is ticket:
                    self._busy = True
                    del self._waiting[0]
                    return True
                if ticket in self._waiting and not ticket.present():
                    self._waiting.remove(ticket)
                    self._changed.notify_all()
                    raise StoppingError(GONE)
                self._changed.wait(LOOK_SECONDS)
        return False

    def _lead(self, first: _Ticket[Request, Reply]) -> None:
        batch = [first]

        def take() -> list[Request]:
            with self._changed:
                mates = 0 if first.alone else self._size - 1
                batch.extend(self._waiting[:mates])
                del self._waiting[:mates]
            return [ticket.request for ticket in batch]

        def gone() -> list[int]:
            return [place for place, ticket in enumerate(batch) if not ticket.present()]

        try:
            replies = self._run(take, gone)
        except Exception as error:
            self._fail(batch, error)
        else:
            for ticket, reply in zip(batch, replies, strict=True):
                if ticket.present():
                    ticket.reply.set_result(reply)
                else:
                    ticket.reply.set_exception(StoppingError(GONE))

    def _fail(self, batch: list[_Ticket[Request, Reply]], error: Exception) -> None:
        """If one request may be to blame, each gets another try by itself."""
        if len(batch) > 1 and isinstance(error, InputError | ConvergenceError | NotFoundError):
            with self._changed:
                for ticket in batch:
                    ticket.alone = True
                self._waiting[:0] = batch
        else:
            for ticket in batch:
                ticket.reply.set_exception(error)
