"""What the manual tells people to type works."""

import re
import sys

import pytest

import rankd
from tests.commands import ROOT, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("name", rankd.__all__)
def test_each_public_name_is_the_class_or_function_itself(name):
    assert callable(getattr(rankd, name)) and getattr(rankd, name).__name__ == name


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_examples_run(page, monkeypatch):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    monkeypatch.chdir(ROOT)
    done = run(sys.executable, "-c", "\n".join(blocks))
    assert blocks and done.returncode == 0, done.stderr


def test_links_lead_to_files():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    ]
    assert links and [link for link in links if not link.exists()] == []
