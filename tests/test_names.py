"""The name store, against a dict."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rankd.graph.names import ABSENT, Names

# Few letters make repeats and near misses; NUL must differ from a name's end.
texts = st.text("ab\0é", max_size=20) | st.text(max_size=70)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(st.lists(texts, max_size=60), max_size=5), st.lists(texts, max_size=20))
def test_agrees_with_a_dict(batches, probes):
    names, model = Names(), {}
    for batch in batches:
        expected = [model.setdefault(text, len(model)) for text in batch]
        assert names.intern(pa.array(batch, pa.string())).tolist() == expected
    assert names.find(probes).tolist() == [model.get(text, ABSENT) for text in probes]
    assert len(names) == len(model)
    assert names.take(np.arange(len(model))[::-1]).to_pylist() == list(model)[::-1]


@pytest.mark.parametrize("prefix", ["", "https://example.org/a/long/path/"])
def test_growth_keeps_every_number(prefix):
    ids = np.random.default_rng(1).integers(0, 200_000, 300_000)
    texts = pa.array([f"{prefix}{k}" for k in ids])
    names = Names()
    numbers = names.intern(texts)
    assert numbers.tolist() == texts.dictionary_encode().indices.to_pylist()
    assert (names.find(texts) == numbers).all()
    assert names.take(numbers).equals(texts.cast(pa.large_string()))


def test_numbers_spelled_differently_are_different_names():
    spellings = ["{}", "0{}", "{}0", "{}.0", "+{}", "{}:", "/{}", "{}\0", "0000{:04}", "1{:08}"]
    texts = [spelling.format(k) for k in range(3000) for spelling in spellings] + [""]
    expected = pa.array(texts).dictionary_encode().indices.to_pylist()
    names = Names()
    assert (names.find(texts) == ABSENT).all()
    for _ in range(3):  # the later rounds are answered from memory of the earlier
        assert names.intern(texts).tolist() == expected


def test_names_whose_hashes_collide_stay_apart():
    names = Names()
    names._secret = np.zeros_like(names._secret)  # every long name now has one key and one slot
    texts = [f"{'x' * length}{k}" for length in (8, 15, 40) for k in range(50)]
    assert names.intern(texts + texts).tolist() == 2 * list(range(150))


def test_single_look_ups():
    names = Names()
    names.intern(["007", "7", "a rather long name"])
    assert (names.number("7"), names.number("07"), names.number("\ud800")) == (1, None, None)
    assert names.name(2) == "a rather long name"
    for number in (-1, 3):
        with pytest.raises(IndexError):
            names.name(number)


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view()])
def test_takes_any_arrow_strings(kind):
    column = pa.chunked_array([pa.array(["skipped", "b", "a"], kind), pa.array(["b"], kind)])
    assert Names().intern(column[1:]).tolist() == [0, 1, 0]
    assert Names().intern(column.chunk(0)[1:]).tolist() == [0, 1]
    with pytest.raises(ValueError, match="null"):
        Names().intern(pa.array([None], kind))


def test_may_be_read_while_it_grows():
    names = Names()
    names.intern(["the first of all names"])
    with ThreadPoolExecutor(1) as pool:
        batches = ([f"name number {k} of {batch}" for k in range(3000)] for batch in range(40))
        growing = pool.submit(lambda: [names.intern(batch) for batch in batches])
        while not growing.done():
            last = len(names) - 1
            assert names.number(names.name(last)) == last
    assert growing.result()[-1][-1] == 120_000
