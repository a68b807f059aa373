"""The commands that change a daemon's graph, or copy it: push, remove, set, export and backup."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rankd.base.errors import InputError
from rankd.base.flag import Flag, Positional
from rankd.cli import terminal
from rankd.cli.flags import AsJson
from rankd.cli.outputs import check_npz, output_file
from rankd.cli.remote import Remote
from rankd.cli.startup import quick_imports
from rankd.cli.terminal import answer
from rankd.formats.options import ReadOptions

if TYPE_CHECKING:
    from rankd.client import Receipt
    from rankd.client.files import Upload

Particles = Annotated[list[str] | None, Positional("Their names.", "PARTICLE")]
NamesFile = Annotated[Path | None, Flag("More particles: a name a line.", "FILE", "--from")]
Encoding = Annotated[str, Flag("Of the --from file. Default: UTF-8.", "NAME")]


def push(
    client: Remote,
    reading: ReadOptions,
    files: Annotated[
        list[Path] | None, Positional("Links, as for rank. With stakes or seeds, none.", "FILE")
    ] = None,
    personalize: Annotated[
        Path | None, Flag("A table of particle,weight: the seeds, in place of any before.", "FILE")
    ] = None,
    no_seeds: Annotated[bool, Flag("Drop the daemon's seeds.")] = False,
    again: Annotated[bool, Flag("Add the links even if they were pushed before.")] = False,
    as_json: AsJson = False,
) -> None:
    """Send links, stakes and seeds to a daemon, as one batch. Returns once they are durable."""
    options = replace(reading, personalize=personalize, partial_stakes=True)
    if not (files or options.stakes or personalize or no_seeds):
        raise InputError("give a file of links, or --stakes or --personalize, or both")
    if personalize and no_seeds:
        raise InputError("--personalize and --no-seeds contradict each other: give one")
    if running := client.status().algorithm:
        if running != (options.algorithm or ("cyberrank" if options.stakes else running)):
            raise InputError(f"the daemon runs {running}: drop --algorithm and --stakes")
        options = replace(options, algorithm=running)
    with terminal.progress(True) as status:
        status("reading")
        with quick_imports():
            from rankd.client.files import read_batch
        upload = read_batch(files or [], options)
        status("sending")
        upload = upload._replace(seeds=([], [])) if no_seeds else upload
        # Cyberrank counts a link once anyway, and stakes that were set before may be wanted back.
        once = bool(files) and upload.batch.algorithm == "pagerank" and not again
        receipt = _send(client, upload, once)
    terminal.show_notes(upload.notes)
    document = {"links": receipt.links, "sequence": receipt.sequence, "repeat": receipt.repeat}
    stored = f"{receipt.links:,} links"
    if upload.seeds:
        document["seeds"] = len(upload.seeds[0])
        stored += f" and {document['seeds']:,} seeds"
    answer(document, as_json, [f"{stored} are stored, as write {receipt.sequence}"])


def _send(client: Remote, upload: "Upload", once: bool) -> "Receipt":
    """With `once`, links that were pushed before, with whatever seeds, are not added again."""
    from rankd.client import CallError

    batch, links, seeds, notes = upload
    if once:
        batch.id = batch.digest()
    if seeds:
        batch.set_seeds(*seeds)
    try:
        receipt = client.write(batch)
        if not receipt.repeat:
            return receipt
        if seeds or receipt.removed_since:
            restored = client.write(batch.only_missing())
            receipt = restored if seeds or restored.links else receipt
    except CallError as error:
        if error.status != "ALREADY_EXISTS":  # the same links came with other seeds
            raise
        receipt = client.write(batch.only_missing())
    if receipt.repeat or not (seeds or receipt.links):
        notes.append("this was pushed before, so nothing was added: --again adds it")
        return replace(receipt, links=links, repeat=True)
    if kept := links - receipt.links:
        notes.append(f"{kept:,} links were there from an earlier push, and not added again")
    return replace(receipt, links=links)


def remove(
    client: Remote,
    particles: Particles = None,
    file: NamesFile = None,
    encoding: Encoding = ReadOptions.encoding,
    as_json: AsJson = False,
) -> None:
    """Remove particles for good, with all that they have."""
    from rankd.client import Batch

    names = _names(particles, file, encoding)
    receipt = client.write(Batch().remove_particles(names))
    removed, unknown = receipt.particles_removed, len({*names}) - receipt.particles_removed
    terminal.show_notes([f"no particle has {unknown:,} of the names"] if unknown else [])
    line = f"{removed:,} particles are removed, as write {receipt.sequence}"
    answer({"removed": removed, "sequence": receipt.sequence}, as_json, [line])


def set_(
    client: Remote,
    name: Annotated[str, Positional("The set's name.", "NAME")],
    particles: Particles = None,
    file: NamesFile = None,
    add: Annotated[bool, Flag("Keep its other members.")] = False,
    remove: Annotated[bool, Flag("Take these out of it.")] = False,
    drop: Annotated[bool, Flag("Forget the set.")] = False,
    missing: Annotated[
        str, Flag("What to do with names that are no particles.", "error|ignore")
    ] = "error",
    encoding: Encoding = ReadOptions.encoding,
    as_json: AsJson = False,
) -> None:
    """Store a named set of particles for `top --among`."""
    from rankd.client import Batch

    if add + remove + drop > 1 or (drop and (particles or file)):
        raise InputError("give only one of --add, --remove and --drop, and no particles to --drop")
    if drop:
        batch = Batch().drop_set(name)
    elif remove:
        batch = Batch().remove_from_set(name, _names(particles, file, encoding))
    else:
        fill = Batch().add_to_set if add else Batch().replace_set
        batch = fill(name, _names(particles, file, encoding), missing)
    sequence = client.write(batch).sequence
    answer({"sequence": sequence}, as_json, [f"the change is stored, as write {sequence}"])


def _names(particles: list[str] | None, file: Path | None, encoding: str) -> list[str]:
    if not (particles or file):
        raise InputError("name some particles, or give --from FILE")
    if file is None:
        return particles or []
    with quick_imports():
        from rankd.formats.read.side import read_names
    return [*(particles or []), *read_names(file, ReadOptions(encoding=encoding).encoding)]


def export(
    client: Remote,
    file: Annotated[Path, Positional("Where to write it.", "FILE.npz")],
    as_json: AsJson = False,
) -> None:
    """Save the newest window's numbered graph. `rankd rank` gives its root from it."""
    import numpy as np

    check_npz(file)
    with output_file(file) as output:
        window, arrays = client.export()
        np.savez(output, **arrays)
    command = f"rankd rank {file} --damping {window.damping} --tolerance {window.tolerance}"
    if window.asked_solver != "auto":
        command += f" --solver {window.asked_solver}"
    lines = [f"saved window {window.head.number}, whose root is that of `{command}`"]
    answer(window.document(), as_json, lines)


def backup(
    client: Remote,
    file: Annotated[Path, Positional("Where to write it.", "FILE")],
    as_json: AsJson = False,
) -> None:
    """Copy a running daemon's store into one file. `rankd restore` takes it."""
    from rankd.service.store import folder, schema

    if (file.parent / folder.STORE).exists() and file.name.startswith(folder.STORE):
        raise InputError(f"{file} would write over a store: choose another name")
    with output_file(file) as output:
        Path(output.name).chmod(0o600)
        size = sum(map(output.write, client.backup()))
        output.flush()
        schema.verify(Path(output.name), "no backup was saved")
    answer({"bytes": size}, as_json, [f"saved and checked {file}: {size:,} bytes"])
