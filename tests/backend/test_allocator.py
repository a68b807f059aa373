"""Thrust would report a Ctrl-C in rankd's allocator as a full GPU, so it must never call that."""

import numpy as np
import pyarrow as pa

import rankd
from rankd.formats.read import tables


def test_no_sort_on_cuda_allocates_through_python(gpu, monkeypatch):
    import cupy
    from cupy.cuda import thrust

    own, used = cupy.cuda.get_allocator(), []

    def watched(sort):
        return lambda *arguments: used.append(cupy.cuda.get_allocator()) or sort(*arguments)

    for name in "sort", "argsort", "lexsort":
        monkeypatch.setattr(thrust, name, watched(getattr(thrust, name)))
    monkeypatch.setattr(tables, "WORTH_A_GPU", 100)
    draw = np.random.default_rng(1)
    sources, targets = draw.integers(3000, size=(2, 20_000))
    links = pa.table({"source": sources << 40, "target": targets << 40, "weight": sources / 7})
    vectors = draw.random((5000, 8), np.float32)
    jobs = (
        lambda: rankd.pagerank(links, backend="cuda").top(5),
        lambda: rankd.personalized((sources, targets), [[0], [1], [2]], backend="cuda"),
        lambda: rankd.nearest(vectors, vectors[:2], 3000, backend="cuda"),
    )
    for job in jobs:
        used.clear()
        job()
        assert set(used) == {own}
