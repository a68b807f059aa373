"""The numbers on which the back ends must agree. Each is also a constant in the CUDA source."""

RUN = 64  # PageRank adds this many terms in order, then joins the runs pairwise
HIGH_BITS, LOW_BITS = 62, 31  # the two limbs in which PageRank sums across particles
DOT_BITS = 50  # in the high limb of a dot product
SMALLEST_SINGLE = 2.0**-126  # anything less becomes an f32 of 0: GPUs flush it, and CPUs do not
GROUP_HEIGHT = 4  # leaves are hashed in subtrees of this height, whose insides are not kept
BLOCK_WORDS = 256  # u32 in each block of a statement's columns
LENGTH_CLASSES = 592  # row lengths below 2^40: exact up to 31, then 16 classes a doubling
BRIEF_SHIFT = 48  # the bits of an f64 that the contributions of personalised queries go without

# The default solver's.
SWEEPS = 11  # at most, in a cycle
ROWS = SWEEPS + 1  # of a cycle's history: the step's residual, and then its sweeps
BUCKETS = 256  # in the sketch of a residual
FAINTEST = 2.0**-100  # a smaller f32 becomes 0, so no sum of them is small enough to be flushed
HEAVIEST = 1.5  # a larger rank would overflow the limbs
FULL_SCALE = 2.0**58  # a residual's size in fixed point, at most
RIDGE = 1e-13  # about the square of an f32's rounding
FITTED = 2 + BUCKETS // 2  # numbers that stand for a residual when the mixture is fitted
NO_MIXTURE = 2.0**64  # an excess over that which no i64 can make up for

# A plan is a jump for the coming step, a factor for each sweep, and a multiple on the sources.
PLAN_JUMP, PLAN_SOURCES, PLAN_WORDS = 0, ROWS, ROWS + 1

# Places in a cycle's f64 notes.
AT_PLAIN, AT_MIXED = 0, PLAN_WORDS  # the two plans
AT_SHARES = AT_MIXED + PLAN_WORDS  # of each row in the mixed residual
AT_EXCESS = AT_SHARES + ROWS  # the part that `Cycle.mix` cannot see
AT_JUMPS = AT_EXCESS + 1  # that of the sweep of each row
NOTE_WORDS = AT_JUMPS + SWEEPS

# Places in its i64 sums.
STEP_LIMBS = 9  # the step's totals come first
AT_MEASURED = STEP_LIMBS
AT_TOTALS = AT_MEASURED + 1  # that of the sweep of each row
AT_SKETCH = AT_TOTALS + SWEEPS  # BUCKETS for each row
SUM_WORDS = AT_SKETCH + ROWS * BUCKETS
