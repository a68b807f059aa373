"""A long value that a table stores once is held once, however many rows have it."""

import sys
from pathlib import Path

import numpy as np
import pandas
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rankd
from rankd.base.errors import InputError
from rankd.formats.binary.encodings import decoded
from rankd.similar.files import read_particles
from tests.support.commands import run
from tests.support.reading import named, names, read, refusal

polars = pytest.importorskip("polars")


def dictionary(values, picks, kind=None):
    return pa.DictionaryArray.from_arrays(pa.array(picks, pa.int32()), pa.array(values, kind))


def runs(values, picks):
    encoded = pc.run_end_encode(pa.array(picks, pa.int32()))
    return pa.RunEndEncodedArray.from_arrays(
        encoded.run_ends, pa.array(values, pa.string()).take(encoded.values)
    )


def views(values, picks):
    column = polars.Series(values, dtype=polars.String).gather(picks)
    return column.to_arrow(compat_level=polars.CompatLevel.newest())


def dictionary_of_views(values, picks):
    return dictionary(values, picks, pa.string_view())


ENCODINGS = [dictionary, runs, views, dictionary_of_views]


def as_arrow(path, **columns):
    table = pa.table(columns)
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table)
    return path


def as_parquet(path, **columns):
    """With no Arrow schema, as other writers leave it: a column of plain text."""
    pq.write_table(pa.table(columns), path, compression="zstd", store_schema=False)
    return path


TEXTS = st.sampled_from(["a", "é" * 9, "x" * 3000, "y" * 3000, "", None])


@settings(max_examples=60)
@given(st.lists(TEXTS, min_size=1, max_size=5), st.sampled_from(ENCODINGS), st.data())
def test_any_slice_of_any_encoding_keeps_its_values(values, encode, data):
    picks = data.draw(st.lists(st.integers(0, len(values) - 1), min_size=1, max_size=20))
    start = data.draw(st.integers(0, len(picks) - 1))
    found, wanted = decoded(encode(values, picks)[start:]), [values[k] for k in picks[start:]]
    assert found.is_null().to_pylist() == [value is None for value in wanted]
    assert found.null_count or found.to_pylist() == wanted


@pytest.mark.parametrize(
    ("save", "encode"), [(as_parquet, dictionary), *((as_arrow, each) for each in ENCODINGS)]
)
def test_long_values_read_as_if_spelled_out(tmp_path, save, encode):
    texts, weights = ["unused", "y" * 9000, "b", "x" * 9000], ["0" * 9000 + "2", "3", "bad"]
    sources, targets, picks = np.random.default_rng(1).integers((1, 1, 0), (4, 4, 2), (900, 3)).T
    ends = {"source": encode(texts, sources), "target": encode(texts, targets)}
    path = save(tmp_path / "links", **ends, weight=encode(weights, picks))
    links = [(texts[s], texts[t], 2.0 + w) for s, t, w in zip(sources, targets, picks, strict=True)]
    assert named(path) == links
    assert names(read(path)[0]) == list(dict.fromkeys(end for link in links for end in link[:2]))
    picks[700] = 2
    save(path, **ends, weight=encode(weights, picks))
    assert "row 701: the weight 'bad' is not" in refusal(path)


@pytest.mark.parametrize("damage", ["an index", "a new dictionary"])
def test_damage_in_a_later_batch_of_categories_is_refused(damage):
    good = dictionary(["a", "b"], [0, 1])
    picks, values = good.indices, pa.array([b"a", b"\xff"]).view(pa.string())
    if damage == "an index":
        picks, values = pa.array([0, 2], pa.int32()), good.dictionary
    bad = pa.DictionaryArray.from_arrays(picks, values, safe=False)
    column = pa.chunked_array([good, bad])
    with pytest.raises(InputError, match="damaged"):
        rankd.pagerank(pa.table({"source": column, "target": column}), backend="cpu")


def test_text_with_shared_prefixes_reads_whole_in_small_steps(tmp_path):
    texts = [f"{k * 2654435761 % 10**9:09}" * 4 for k in range(5000)]
    table, path = pa.table({"source": texts, "target": texts[::-1]}), tmp_path / "links"
    pq.write_table(table, path, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY")
    assert named(path) == list(zip(texts, texts[::-1], strict=True))


def read_huge_repeats(folder):
    """Each of these columns is 60 GB when spelled out."""
    huge, rows = "x" * 10**6, 60_000
    same, ids = np.zeros(rows, int), np.arange(rows)
    for save, encode in (as_parquet, dictionary), *((as_arrow, each) for each in ENCODINGS):
        name, one = encode([huge], same), encode(["1".zfill(10**6)], same)
        links = save(f"{folder}/links", source=name, target=ids % 2, weight=one)
        seeds = save(f"{folder}/seeds", particle=name, weight=one)
        listed = save(f"{folder}/listed", name=name)
        assert len(rankd.pagerank(links, personalize=seeds, vertices=listed, backend="cpu")) == 3
        vertices = save(f"{folder}/vertices", id=ids, name=name)
        ranking = rankd.pagerank((ids, same), vertices=vertices, backend="cpu")
        with pytest.raises(InputError, match="the names of 60,000 particles need"):
            ranking.to_arrow()
    column, plain = dictionary([huge], same), [huge] * rows
    for source in (
        plain,
        [7, *plain[1:]],
        np.array(plain, object),
        pandas.Series(plain, dtype=object),
    ):
        assert huge in rankd.pagerank((source, ids % 2), backend="cpu").to_arrow()[0].to_pylist()
    assert len(rankd.pagerank([(huge, "b")] * rows)) == 2
    with pytest.raises(InputError, match="row 2: the source is missing"):
        rankd.pagerank(([huge, None, *plain[2:]], ids))
    for source in (
        pandas.Categorical.from_codes(same, [huge]),
        polars.Series([huge]).cast(polars.Categorical).gather(same),
    ):
        frame = pandas if isinstance(source, pandas.Categorical) else polars
        assert len(rankd.pagerank(frame.DataFrame({"source": source, "target": ids % 2}))) == 3
    seeds = pandas.Series(1.0, pandas.Categorical.from_codes(same, [huge]))
    assert len(rankd.pagerank([(huge, "b")], personalize=seeds, vertices=[huge] * rows)) == 2
    assert read_particles(Path(listed), rows)[::5999] == [huge] * 11
    gap = dictionary([huge], [None, *same[1:]])
    nested = pa.ListArray.from_arrays(np.arange(rows + 1), column)
    for source, complaint in (gap, "row 1: the source is missing"), (nested, "not text or numbers"):
        with pytest.raises(InputError, match=complaint):
            rankd.pagerank(as_parquet(f"{folder}/links", source=source, target=ids))


def test_a_huge_name_in_every_row_is_read_in_little_memory(tmp_path):
    script = (
        "import resource, sys; resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))\n"
        f"from {__name__} import read_huge_repeats; read_huge_repeats(sys.argv[1])"
    )
    few = dict.fromkeys(["RANKD_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS"], "2")
    done = run(sys.executable, "-c", script, tmp_path, **few)
    assert done.returncode == 0, done.stderr
