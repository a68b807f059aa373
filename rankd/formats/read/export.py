"""A graph from the file that go-cyber's `cyber export` writes."""

from dataclasses import replace
from pathlib import Path

from rankd.base.algorithm import Algorithm
from rankd.base.arrays import Array
from rankd.base.errors import InputError
from rankd.base.spelling import spell
from rankd.formats.batches import mirrored
from rankd.formats.binary.chain_export import check_distinct, read_export
from rankd.formats.labels import Counted
from rankd.formats.options import FOR_TABLES, ReadOptions
from rankd.formats.read.finish import finish
from rankd.formats.read.side import read_stakes
from rankd.graph.input import GraphInfo, Reader, Reading
from rankd.names.numbering import ABSENT, Names


def open_export(path: Path, options: ReadOptions, part: int) -> Reader:
    """Neurons are named by their account numbers. As with any names, part 0 reads it all."""
    options.refuse("does not apply to the graph file of `cyber export`", *FOR_TABLES)
    algorithm = options.choose_algorithm()
    options.require_stakes(algorithm, "a table of account,stake")
    if part:
        return Reader.of(algorithm, (), GraphInfo())
    return Reader(algorithm, _read(path, options, algorithm))


def _read(path: Path, options: ReadOptions, algorithm: str) -> Reading:
    export, names, neurons = read_export(path), Names(), Names()
    names.intern(export.particles(lambda numbers: [f"#particle {n}" for n in numbers]))
    check_distinct(export, len(names), path)
    stakes, owners, notes = None, None, []
    if options.stakes is not None:
        stakes = read_stakes(options.stakes, options.encoding, neurons)
    if algorithm == Algorithm.CYBERRANK:
        owners = _number_accounts(export.accounts, neurons, options, path)[export.links.neurons]
    links = replace(export.links, neurons=owners)
    if (missing := export.counter - len(links)) > 0:
        notes.append(
            f"{path} counts {missing:,} links more than it lists: either it is cut off, "
            "or they were repeats, which the chain's degrees include and these do not"
        )
    if unlisted := export.unlisted:
        notes.append(
            f"{path} leaves out {len(unlisted):,} names of over 255 bytes: "
            f'those particles are called "#particle {unlisted[0]}" and so on'
        )
    yield mirrored(links, options.undirected)
    return finish(GraphInfo(labels=names, neurons=neurons, stakes=stakes, notes=notes), options)


def _number_accounts(accounts: Array, neurons: Names, options: ReadOptions, path: Path) -> Array:
    look_up = neurons.intern if options.partial_stakes else neurons.find
    numbers = look_up(Counted().take(accounts))
    if len(unstaked := accounts[numbers == ABSENT]):
        raise InputError(
            f"account {unstaked[0]} has no stake in {spell('stakes')}: {path} knows neurons by "
            "account number, so list each so, with 0 if it has none"
        )
    return numbers
