"""Runs this command again as several MPI processes on this host, for `--shards N`."""

import os
import selectors
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path

from rankd.cluster import lifeline
from rankd.cluster.start import NO_MPI
from rankd.errors import MORE_MEMORY, BackendError, InputError, RankdError

MAX_SHARDS = 256
POLL_SECONDS = 0.02
GRACE_SECONDS = 5.0

# Shared memory only, so that the MPI library opens no network socket.
MPICH_SETTINGS = {"MPIR_CVAR_CH4_NETMOD": "ucx", "UCX_TLS": "self,sm", "FI_TCP_IFACE": "lo"}
OPEN_MPI_FLAGS = (
    *("--bind-to", "none", "--oversubscribe", "--allow-run-as-root", "--stdin", "none"),
    *("--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"),
)


def run_shards(shards: int, arguments: Sequence[str]) -> None:
    """Returns when the job has succeeded. No process of it is left, however it ends."""
    if not 1 <= shards <= MAX_SHARDS:
        raise InputError(f"--shards must be from 1 to {MAX_SHARDS}, not {shards}")
    command = [*_launcher(), "-n", str(shards), sys.executable, "-P", "-m", "rankd", *arguments]
    with ExitStack() as stack:
        path = str(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rankd-")), "line"))
        listener = stack.enter_context(
            socket.create_server(path, family=socket.AF_UNIX, backlog=shards)
        )
        chatter = stack.enter_context(tempfile.TemporaryFile())
        environment = MPICH_SETTINGS | dict(os.environ) | {lifeline.VARIABLE: path}
        job = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=chatter, stderr=chatter, env=environment
        )
        stack.callback(_end, job)
        report, first_gone = _attend(job, listener, stack)
        if job.returncode or report:
            chatter.seek(0)
            raise RankdError(report or _sudden_end(first_gone, chatter.read()))


def _launcher() -> list[str]:
    """The launcher beside this Python, where the extra mpich puts it, or else the one on PATH."""
    search = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    mpiexec = shutil.which("mpiexec", path=search)
    if mpiexec is None or find_spec("mpi4py") is None:
        raise BackendError(NO_MPI)
    forker = Path(mpiexec).with_name("mpiexec.gforker")
    if forker.exists():  # MPICH's launcher for one host, which needs no network socket
        return [str(forker)]
    version = subprocess.run([mpiexec, "--version"], capture_output=True, text=True).stdout
    if "HYDRA" in version:
        return [mpiexec, "-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1"]
    return [mpiexec, *OPEN_MPI_FLAGS] if "open-mpi" in version else [mpiexec]


def _attend(
    job: subprocess.Popen[bytes], listener: socket.socket, stack: ExitStack
) -> tuple[str, int | None]:
    """Serves the lifelines until the job ends: the first failure told, and the first shard gone."""
    selector = stack.enter_context(selectors.DefaultSelector())
    selector.register(listener, selectors.EVENT_READ)
    reports: list[str] = []
    gone: list[int] = []
    while (ready := selector.select(POLL_SECONDS)) or job.poll() is None:
        for key, _ in ready:
            if key.fileobj is listener:
                line = stack.enter_context(listener.accept()[0])
                shard = int.from_bytes(line.recv(4))
                with suppress(ConnectionError):
                    socket.send_fds(line, [b"."], [0, 1, 2] if shard == 0 else [])
                selector.register(line, selectors.EVENT_READ, (shard, line))
            elif message := _read(key.data[1]):
                reports.append(message)
            else:
                gone.append(selector.unregister(key.fileobj).data[0])
    return next(iter(reports), ""), next(iter(gone), None)


def _read(line: socket.socket) -> str:
    try:
        return line.recv(1 << 16).decode(errors="replace")
    except ConnectionError:
        return ""


def _sudden_end(shard: int | None, chatter: bytes) -> str:
    if shard is not None:
        return f"shard {shard} was killed, or crashed: if memory ran out, {MORE_MEMORY}"
    said = " ".join(chatter.decode(errors="replace").replace("--", "").split())
    return f"mpiexec could not start the shards: {said[:500]}"


def _end(job: subprocess.Popen[bytes]) -> None:
    job.terminate()
    try:
        job.wait(GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        job.kill()
        job.wait()
