"""Checks proofs against windows and statements in JSON, with no server."""

import json
import re
import sys
from collections.abc import Callable
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from rankd.base.errors import InputError
from rankd.merkle.proof import Step
from rankd.merkle.statement import VERSION, Statement
from rankd.v1.access import read_file
from rankd.v1.answers import Entry, Head, VerificationError

Source: TypeAlias = str | PathLike[str] | dict[str, Any]


def verify(proof: Source, window: Source, commitment: str | None = None) -> Entry:
    """What a proof shows, if it holds in a window or a statement; or else a VerificationError.

    Each is a JSON file, or its content as a dict. Trust either `window`, or the `commitment`, in
    hex, that it must then have.
    """
    claim, trusted = _Document.load(proof, "the proof"), _Document.load(window, "the window")
    return _verified(claim, trusted, commitment)[0]


def verify_each(proofs: Path, window: Source, commitment: str | None) -> list[tuple[Entry, Head]]:
    """The same for all in a file: one, one on each line, or the `proofs` of `rankd rank --json`.

    Each comes with its window's head, whose number is 0 for a statement.
    """
    data, name = read_file(proofs), str(proofs)
    try:
        claims = [_Document.parse(data, name)]
    except InputError:
        lines = [line for line in data.splitlines() if line.strip()]
        if len(lines) < 2 or not lines[0].rstrip().endswith(b"}"):
            raise
        claims = [_Document.parse(line, name) for line in lines]
    if len(claims) == 1 and claims[0].has("proofs") and not claims[0].has("particle"):
        claims = [_Document(name, each) for each in claims[0].get("proofs", list)] or claims
    trusted = _Document.load(window, "the window")
    return [_verified(claim, trusted, commitment) for claim in claims]


def _verified(
    claim: "_Document", trusted: "_Document", commitment: str | None
) -> tuple[Entry, Head]:
    stated = commitment is not None or trusted.has("commitment")
    statement = _statement(trusted, commitment) if stated else None
    head = Head(
        number=trusted.get("window", int) if trusted.has("window") or not stated else 0,
        algorithm=trusted.get("algorithm", str),
        particles=trusted.get("particles", int),
        root=trusted.hash("root"),
        names_root=trusted.hash("names_root"),
        sequence=0,
        store="",
    )
    _check_same_window(claim, head, statement)
    # Tools that rewrite JSON may drop the point from a PageRank of 1.0.
    value = claim.get("value", int, float)
    value = float(value) if head.algorithm == "pagerank" and value in (0, 1) else value
    name, steps = claim.get("particle", str), map(claim.steps, ("proof", "name_proof"))
    entry = Entry(name, claim.get("number", int), value, *steps)
    entry.verify(head)
    return entry, head


def read_statement(source: Source, commitment: str | None = None) -> tuple[Statement, str | None]:
    """A statement that its commitment bears out, and the --order that it says it was made with."""
    document = _Document.load(source, "the statement")
    order = document.get("order", str) if document.has("order") else None
    return _statement(document, commitment), order


def _check_same_window(proof: "_Document", head: Head, statement: Statement | None) -> None:
    """A daemon's proof names its window by number, and any other by commitment."""
    number = proof.get("window", int)
    if number and head.number not in (0, number):
        raise VerificationError(f"the proof is of window {number}, not of window {head.number}")
    if number and not proof.has("commitment"):
        return
    if number or not statement or proof.hash("commitment") != statement.commitment:
        raise VerificationError("the proof is of another commitment than the window's")


def _statement(document: "_Document", commitment: str | None) -> Statement:
    if document.has("root") and not document.has("commitment"):
        raise InputError(
            f"{document.name} has no commitment: `rankd rank` needs --statement for one, and the "
            "windows of rankd 0.1.0 have none"
        )
    claimed = document.hash("commitment")
    if (version := document.get("statement_version", int)) != VERSION:
        raise InputError(f"{document.name} has a statement of version {version}: upgrade rankd")
    readers: dict[Any, Callable[[str], Any]] = {
        bytes: document.hash,
        str: document.word,
        int: document.count,
        float: document.real,
    }
    statement = Statement(*(readers[field.type](field.name) for field in fields(Statement)))
    derived = statement.commitment, statement.parameters_hash
    if derived != (claimed, document.hash("parameters_hash")):
        raise VerificationError(f"{document.name} does not give the commitment that it claims")
    if commitment is not None and commitment.lower().removeprefix("0x") != claimed.hex():
        raise VerificationError(f"{document.name} has the commitment {claimed.hex()}, not yours")
    return statement


class _Document:
    def __init__(self, name: str, fields: Any) -> None:
        self.name, self._fields = name, fields

    @classmethod
    def load(cls, source: Source, what: str) -> "_Document":
        if not isinstance(source, str | PathLike):
            return cls(what, source)
        return cls.parse(read_file(Path(source)), str(source))

    @classmethod
    def parse(cls, data: bytes, name: str) -> "_Document":
        try:
            return cls(name, json.loads(data, object_pairs_hook=_once_each))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name} is not what rankd prints with --json: {error}") from None

    def has(self, key: str) -> bool:
        return isinstance(self._fields, dict) and self._fields.get(key) is not None

    def get(self, key: str, *kinds: type) -> Any:
        value = self._fields.get(key) if isinstance(self._fields, dict) else None
        if type(value) not in kinds:
            raise InputError(
                f"{self.name} has no {key!r} of type {kinds[-1].__name__}: a proof comes from "
                "`rankd prove --json`, and a window from `rankd root --json` or --statement"
            )
        return value

    def hash(self, key: str) -> bytes:
        text = self.get(key, str)
        if len(text) != 64 or set(text) - set("0123456789abcdef"):
            raise InputError(f"{self.name} has a {key!r} that is not 64 lower-case hex digits")
        return bytes.fromhex(text)

    def word(self, key: str) -> str:
        return str(self._such(key, lambda text: re.fullmatch(r"[!-~]{1,32}", text), str))

    def count(self, key: str) -> int:
        return int(self._such(key, lambda number: 0 <= number < 2**64, int))

    def real(self, key: str) -> float:
        return float(self._such(key, lambda number: 0 <= number <= sys.float_info.max, int, float))

    def _such(self, key: str, fits: Callable[[Any], object], *kinds: type) -> Any:
        if not fits(value := self.get(key, *kinds)):
            raise InputError(f"{self.name} has a {key!r} that no statement can have")
        return value

    def steps(self, key: str) -> tuple[Step, ...]:
        steps = [_Document(self.name, step) for step in self.get(key, list)]
        return tuple(Step(step.get("left", bool), step.hash("hash")) for step in steps)


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Readers differ on which of two values counts, so one could be checked and the other used."""
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return found
