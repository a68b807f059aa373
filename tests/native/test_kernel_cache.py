"""A kernel is compiled again exactly when something that went into it has changed."""

import importlib
import sys
from collections import namedtuple

import numba
import pytest
from numba.extending import is_jitted

import rankd
from rankd.backend.cpu import merkle, sha256, steps
from rankd.native.fingerprint import fingerprint
from tests.support.commands import ROOT, run

SOURCES = {
    "probe_constants": "import numpy as np\nSCALE, TABLE, UNUSED = 2, np.array([10, 20]), 5\n",
    "probe_callee": """
from rankd import probe_constants
from rankd.native.jit import step
from rankd.probe_constants import TABLE

@step
def scaled(x, extra=100):
    return x * probe_constants.SCALE + TABLE[1] + extra  # a comment
""",
    "probe": """
from rankd.native.jit import kernel
from rankd.probe_callee import scaled

@kernel
def probe(x):
    return scaled(x) + 1000

@kernel
def caller(x):
    return [probe(x), probe(2 * x)]
""",
}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Imports the probe from a fresh folder, with `old` replaced by `new` in its sources."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    numba.config.reload_config()
    package = list(rankd.__path__)

    def forget():
        for name in SOURCES:
            sys.modules.pop(f"rankd.{name}", None)
            vars(rankd).pop(name, None)

    def install(old="", new=""):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        folder.mkdir()
        for name, text in SOURCES.items():
            (folder / f"{name}.py").write_text(text.replace(old, new))
        forget()
        monkeypatch.setattr(rankd, "__path__", [*package, str(folder)])
        return importlib.import_module("rankd.probe").probe

    yield install
    forget()
    monkeypatch.undo()
    numba.config.reload_config()


def outcome(probe, argument=1):
    return probe(argument), "loaded" if probe.stats.cache_hits else "compiled"


def test_only_an_edit_that_a_kernel_reaches_compiles_it_again(install):
    assert outcome(install()) == (1122, "compiled")
    assert outcome(install("= 2,", "= 3,")) == (1123, "compiled")
    assert outcome(install("20]", "40]")) == (1142, "compiled")
    assert outcome(install("+ extra", "- extra")) == (922, "compiled")
    assert outcome(install("extra=100", "extra=200")) == (1222, "compiled")
    assert outcome(install("+ 1000", "+ 2000")) == (2122, "compiled")
    assert outcome(install(), 0.25) == (1120.5, "compiled")
    for unrelated in ("", ""), ("), 5", "), 6"), ("a comment", "another\n"):
        assert outcome(install(*unrelated)) == (1122, "loaded")


def test_a_loaded_kernel_can_be_compiled_into_another(install):
    install()(1)
    assert outcome(install()) == (1122, "loaded")
    assert outcome(sys.modules["rankd.probe"].caller) == ([1122, 1124], "compiled")


def test_a_damaged_entry_is_compiled_again(install, tmp_path):
    install()(1)
    (entry,) = tmp_path.glob("cache/rankd/*")
    whole = entry.read_bytes()
    for damaged in b"", whole[:1000] + bytes([whole[1000] ^ 1]) + whole[1001:]:
        entry.write_bytes(damaged)
        assert outcome(install()) == (1122, "compiled")
    assert outcome(install()) == (1122, "loaded")


def test_a_kernel_runs_though_it_cannot_be_saved(install, tmp_path):
    probe = install()
    (tmp_path / "cache/rankd").touch()
    assert outcome(probe) == (1122, "compiled")


@pytest.mark.parametrize(
    ("kernel", "owner", "name", "value"),
    [
        (steps.pagerank, steps, "RUN", 7),
        (merkle.hash_subtrees, sha256, "INITIAL", (0,) * 8),
        (merkle.hash_subtrees, sha256.Word, "__xor__", lambda word, bits: word),
    ],
)
def test_real_kernels_depend_on_what_they_reach(monkeypatch, kernel, owner, name, value):
    before = fingerprint(kernel)
    monkeypatch.setattr(owner, name, value)
    assert fingerprint(kernel) != before


def test_the_order_of_an_arguments_fields_counts():
    one, other = (numba.typeof(namedtuple("Pair", order)(1, 2)) for order in ("a b", "b a"))
    assert fingerprint(one) != fingerprint(other)


def all_fingerprints():
    found = []
    for path in sorted(ROOT.glob("rankd/**/*.py")):
        text = path.read_text()
        assert "njit" not in text or path.name == "jit.py", f"{path} should use @kernel"
        if "@kernel" in text:
            module = importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
            found += map(fingerprint, filter(is_jitted, vars(module).values()))
    return found


def test_every_kernel_has_the_same_key_in_another_process():
    script = f"from {__name__} import all_fingerprints; print(*all_fingerprints())"
    done = run(sys.executable, "-c", script, PYTHONHASHSEED="random")
    assert done.stdout.split() == all_fingerprints() != [], done.stderr
