"""The flags with which `rankd rank` writes a statement and proofs."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from rankd.base.errors import InputError
from rankd.base.flag import Flag
from rankd.cli.outputs import output_file, protect_inputs
from rankd.merkle.statement import KEYS


@dataclass(frozen=True)
class Stating:
    """With none of them, the input is not hashed."""

    statement: Annotated[
        Path | None, Flag("Write what was ranked, and its commitment.", "FILE.json")
    ] = None
    prove: Annotated[
        list[str] | None, Flag("Prove this particle's rank. Repeat it for more.", "PARTICLE")
    ] = None
    proof: Annotated[Path | None, Flag("Write the proofs, one a line.", "FILE.json")] = None

    @property
    def wanted(self) -> bool:
        return bool(self.statement or self.prove)

    def check(self, out: Path | None, inputs: Sequence[object], as_json: bool) -> None:
        """Refuses now what could not be written after the work."""
        if self.proof and not self.prove:
            raise InputError("--proof is where proofs go: name a particle with --prove")
        if self.prove and not (self.proof or as_json):
            raise InputError("--prove needs a place for its proof: give --proof FILE, or --json")
        written = [path.resolve() for path in (out, self.statement, self.proof) if path]
        if len(set(written)) < len(written):
            raise InputError("--out, --statement and --proof each need a file of their own")
        for flag, path in ("--statement", self.statement), ("--proof", self.proof):
            if path:
                from rankd.formats.write.files import check_place

                protect_inputs(path, inputs, flag)
                check_place(path)

    def write(self, result: dict[str, Any]) -> None:
        if self.statement:
            statement = {key: result[key] for key in (*KEYS, "order")}
            _write(self.statement, [json.dumps(statement, indent=2)])
        if self.proof:
            _write(self.proof, list(map(json.dumps, result["proofs"])))


def _write(path: Path, lines: list[str]) -> None:
    with output_file(path) as file:
        file.writelines(f"{line}\n".encode() for line in lines)
