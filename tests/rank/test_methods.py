"""A method's name fixes its bits."""

import pytest

from rankd.rank import anderson, methods
from tests.support import golden


def test_every_method_gives_the_roots_pinned_for_its_name(backend):
    found, pinned = golden.roots(backend), golden.pinned()
    assert set(found) == {f"{family}/{version}" for family, version in methods.VERSIONS.items()}
    assert set(found) <= set(pinned), "record the new name's roots: python -m tests.support.golden"
    for method, roots in found.items():
        assert roots == pinned[method], f"{method} has other bits now, so it needs a new version"


def test_the_methods_that_never_change_have_one_version():
    assert methods.VERSIONS["cyberrank"] == methods.VERSIONS["power"] == 1


def test_no_name_is_used_again():
    for family, version in (method.split("/") for method in golden.pinned()):
        assert int(version) <= methods.VERSIONS[family]


@pytest.mark.parametrize(("constant", "value"), [("FIRST_PACE", 3.0), ("HALVING", 10)])
def test_the_roots_show_a_retuned_solver(monkeypatch, constant, value):
    monkeypatch.setattr(anderson, constant, value)
    pinned = golden.pinned()
    changed = {method for method, roots in golden.roots("cpu").items() if roots != pinned[method]}
    assert {method.split("/")[0] for method in changed} == {"auto", "personalized-auto", "push"}
