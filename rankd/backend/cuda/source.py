"""The text and options of each CUDA module. This needs no CuPy, so that tests can compile them."""

from importlib.resources import files

from rankd.backend import constants, sha256
from rankd.names.fsst import tables

OPTIONS = ("--std=c++17", "--fmad=false")  # a fused multiply-add would change the bits

# Each whole number here is also a constant in the CUDA source.
THREADS = 256  # in a block, unless a kernel says otherwise
PAGERANK_THREADS = 1024
BRAID_THREADS, BRAID_BATCH = 256, 32  # and the reads in flight in each
HASHING_THREADS = 768  # a whole number of merkle.cu's layers
LEVELS_A_LAUNCH = 9  # of the Merkle tree, with a thread for each of the lowest parents

NEAREST_GROUP = 128  # vectors whose estimates share one pair of bounds
NEAREST_QUERIES = 8  # whose bounds one warp takes
NEAREST_KEPT = 2048  # the largest k that a block keeps in shared memory

FSST_THREADS = 512  # in a block that decodes
FSST_GROUP = 8  # strings that share a digest
FSST_STRETCH = 128  # strings that a thread aligns
FSST_ROWS = 4  # strings that a thread looks up

MODULES = {
    "fsst": ("common.cuh", "fsst_pack.cu", "fsst.cu"),
    "loops": ("common.cuh", "graph.cu", "small.cu", "vectors.cu"),
    "matrix": ("common.cuh", "matrix.cuh", "layout.cu", "cyberrank.cu"),
    "pagerank": (
        *("common.cuh", "matrix.cuh", "rows.cuh", "schedule.cuh"),
        *("pagerank.cu", "cycle.cu", "batch.cu"),
    ),
    "braids": ("common.cuh", "braids.cu"),
    "merkle": ("common.cuh", "merkle.cu"),
    "nearest": ("common.cuh", "nearest.cu"),
}


def text(module: str) -> str:
    """Files are joined, not included, because CuPy's cache looks at this text alone."""
    shared = globals() | vars(constants)
    defined = {
        **{name: value for name, value in shared.items() if isinstance(value, int | float)},
        "FSST_BLOCK_BITS": tables.BLOCK_BITS,
        "SHA_INITIAL": ", ".join(map(hex, sha256.INITIAL)),
        "SHA_ROUND_CONSTANTS": ", ".join(map(hex, sha256.ROUND_CONSTANTS)),
    }
    parts = [f"#define {name} {value}" for name, value in defined.items()]
    for name in MODULES[module]:
        parts += [f'#line 1 "{name}"', files(__package__).joinpath(name).read_text("utf-8")]
    return "\n".join(parts)
