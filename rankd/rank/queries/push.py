"""Forward push, on one core of the host: a query that costs what it touches.

docs/queries.md has the method and its bound. Particles get places in order of discovery, and a
particle's links are copied in terms of places at its first push, so later rounds work on small,
dense arrays. Residuals are integers, whose sums are exact and can be vectorised.
"""

import heapq
import math
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64 as u64

from rankd.base.arrays import Array
from rankd.native.jit import kernel, prefetch, step
from rankd.rank.queries.out_links import OutLinks
from rankd.rank.queries.query import UNIT_ROUNDOFF, Answer, Query, Start

# When to leave a query to sweeps. These and all other constants here fix the method's bits.
SMALL_GRAPH = 1 << 19  # links, up to which a push may reach them all
FIRST_REACH = 1 << 15  # links of a larger graph. The reach grows as the bound shrinks
WIDEST_REACH = 1 << 22
PARTICLE_REACH = 4  # links of the reach that a particle counts for
MOST_WORK = 1 << 25  # in links read
MOST_ROUNDS = 2000

PUSH_COST = 8  # a push takes about as long as this many of its links
CHOOSY = 0.15  # a round pushes what yields this much of the mean residual for its cost
CHOOSIER = 16  # times as much, from each round on that would reach too far
FIRST_UNIT = 2.0**-58  # the rank that a residual of 1 stands for
ROOMY = 1 << 59  # with less residual than this, no speeding up can overflow
FAINT, SHIFT = 1 << 44, 10  # with less than the first, the unit shrinks by so many bits
TRIAL = 8  # rounds after which over-relaxation must have paid
CHUNK = u64(4)  # links pushed with no branch between them
ONE = u64(1)
NEW = -1  # the start of a place whose links are not copied yet


class Workspace(NamedTuple):
    """A push's arrays. Only the pages that it touches take memory, and the next one reuses them."""

    places: Array  # by particle: its place plus 1, or 0. A push leaves all at 0
    # By place:
    numbers: Array
    residuals: Array
    sent: Array  # the rank pushed so far
    costs: Array
    starts: Array  # of the place's links in `columns`
    lengths: Array
    gains: Array  # the rank sent for each unit of residual, which is above 1 with a self-link
    spreads: Array  # the residual that a link of weight 1 gets for each unit pushed
    chosen: Array  # the places to push in this round
    # By copied link:
    columns: Array
    weights: Array


def push(links: OutLinks, query: Query) -> Answer | Start | None:
    """The answer, if the query stays local. Else where sweeps should go on from, if anywhere."""
    first_reach = WIDEST_REACH if links.links <= SMALL_GRAPH or query.epsilon else FIRST_REACH
    if len(query.seeds) > first_reach:
        return None
    work, settings = _workspace(links), query.settings
    count, rounds, bound, rounding, scale, unit, done = _push(
        links.offsets,
        links.targets,
        links.weights,
        query.seeds,
        query.shares,
        work,
        settings.damping,
        float(query.tolerance),
        bool(query.epsilon),
        min(settings.limit, MOST_ROUNDS),
        first_reach,
    )
    numbers, ranks = work.numbers[:count], work.gains[:count]
    result: Answer | Start | None = None
    if done:
        best = _best(numbers, ranks, scale, min(query.top, count), query.among)
        result = Answer(*best, rounds, bound, query.method)
    elif bound < 1:
        result = Start(*_start(numbers, work.residuals, work.sent, ranks, unit, rounding))
    links.idle.append(work)
    return result


def _workspace(links: OutLinks) -> Workspace:
    """Sized to a power of two, so that a growing graph seldom needs a new one."""
    particles = 1 << links.particles.bit_length()
    copied = min(1 << len(links.targets).bit_length(), WIDEST_REACH) + int(CHUNK)
    try:
        work: Any = links.idle.pop()
        if len(work.places) >= particles and len(work.columns) >= copied:
            return work  # type: ignore[no-any-return]
    except IndexError:
        pass
    kinds = "u4", "i8", "f8", "f4", "i4", "u4", "f8", "f8", "u4"
    by_place = (np.empty(min(particles, 2 * WIDEST_REACH + 1), kind) for kind in kinds)
    by_link = np.zeros(copied, np.uint32), np.zeros(copied)
    return Workspace(np.zeros(particles, np.uint32), *by_place, *by_link)  # type: ignore[call-arg]


@kernel(allocates=False)
def _push(
    offsets: Array,
    targets: Array,
    weights: Array,
    seeds: Array,
    shares: Array,
    work: Workspace,
    damping: float,
    goal: float,
    thresholded: bool,
    most_rounds: int,
    first_reach: int,
) -> tuple[int, int, float, float, float, float, bool]:
    """Pushes in rounds until the bound, or if `thresholded` each residual a link, is within `goal`.

    Leaves the ranks, before scaling, in `work.gains`. Gives their count, the rounds made, the
    bound, rounding's part in the residual, the ranks' scale, the residuals' unit, and whether
    the goal was reached.
    """
    count, copied, overhead = len(seeds), 0, 0 if thresholded else PUSH_COST
    for place, seed in enumerate(seeds):
        work.numbers[place], work.places[seed] = seed, place + 1
    _open(offsets, work, 0, count, overhead)
    unit, sent, rounds, spent = FIRST_UNIT, 0.0, 0, 0
    rounding = _top_up(work, shares, 1 / unit) * unit
    excess, settled, best, mark = _over_relaxation(damping), False, np.inf, np.inf
    bar = least = 0.0  # of residual for each unit of cost: this round's, and as rank, any round's
    while True:
        size, net = _measure(work.residuals, count)
        mass = (1 - damping) * sent + net * unit  # that the seeds have put in, less what was lost
        bound = (damping * size * unit + 2 * rounding) / mass if mass > 0 else np.inf
        if size < FAINT and size:
            _shift(work.residuals, count)
            size, net, unit = size << SHIFT, net << SHIFT, unit / (1 << SHIFT)
        if thresholded:
            chosen = _choose(work, count, goal * mass / unit)
            done = chosen == 0
        else:
            done, chosen = bound <= goal * (1 - 1e-6), 0
        stuck = rounds == most_rounds or (not thresholded and 4 * rounding > goal * mass)
        if done or stuck or spent > MOST_WORK * (1 + 7 * thresholded):
            break

        if bound > TRIAL * best or (rounds % TRIAL == 0 and bound > mark):
            excess = 0.0
        if rounds % TRIAL == 0:
            mark = bound * (damping * damping) * (damping * damping) if settled else np.inf
        best = min(best, bound)
        # Both speed-ups make residuals negative, and help only once rank goes round in circles.
        hasty = settled and not thresholded and size < ROOMY
        if hasty:
            rounding += _top_up(work, shares, -float(net)) * unit
        if not thresholded:
            bar = max(_worthwhile(work, count, size), least / unit)
            chosen = _choose(work, count, bar)

        fresh, wanted = _uncopied(offsets, work, chosen)
        # Sweeps would have to load every particle found. Links find them at the rate so far.
        found = 0.0 if thresholded else count + wanted * min(count / max(copied, 1), 1.0)
        reach = max(copied + wanted, PARTICLE_REACH * found)
        too_far = reach > first_reach / min(bound, 1.0) or copied + wanted > WIDEST_REACH
        if (too_far and thresholded) or (least and not chosen):
            break
        if too_far:  # sweeps will take over, and need fewer if the cheap pushes have been made
            least = CHOOSIER * bar * unit
            continue
        known, settled = count, 2 * fresh < chosen
        if fresh:
            count, copied = _copy(offsets, targets, weights, work, chosen, count, copied, damping)
            _open(offsets, work, known, count, overhead)
        moved, held, read = _round(work, weights, chosen, excess if hasty else 0.0, unit)
        sent += moved
        rounding += read * unit + UNIT_ROUNDOFF * held
        rounds, spent = rounds + 1, spent + read + PUSH_COST * chosen + count

    size, net = _measure(work.residuals, count)
    for place in range(count):
        work.places[work.numbers[place]] = 0
        work.gains[place] = work.sent[place] + work.residuals[place] * unit
    # The running total was good enough to steer by, but the scale must be right to the last bits.
    mass = (1 - damping) * _total(work.gains[:count]) + damping * net * unit
    rounding += 8 * UNIT_ROUNDOFF * (abs(mass) + size * unit)
    bound = (damping * size * unit + 2 * rounding) / mass if mass > 0 else np.inf
    bound *= 1 + 8 * UNIT_ROUNDOFF
    done = done and (thresholded or bound <= goal)
    return count, rounds, bound, rounding, (1 - damping) / mass, unit, done


@step
def _over_relaxation(damping: float) -> float:
    """How much more than its residual a push takes: 2/3 of the best for an undirected graph."""
    return (2 / (1 + math.sqrt(1 - damping * damping)) - 1) * 2 / 3


@step
def _open(offsets: Array, work: Workspace, start: int, stop: int, overhead: int) -> None:
    for place in range(u64(start), u64(stop)):
        number = u64(work.numbers[place])
        work.costs[place] = max(offsets[number + ONE] - offsets[number], 1) + overhead
        work.residuals[place], work.sent[place], work.starts[place] = 0, 0.0, NEW


@step
def _top_up(work: Workspace, shares: Array, amount: float) -> float:
    """Adds to the seeds' residuals, which changes only the answer's scale. Gives the rounding."""
    for place, share in enumerate(shares):
        work.residuals[place] += np.int64(share * amount)
    return len(shares) + 4 * UNIT_ROUNDOFF * abs(amount)


@step
def _measure(residuals: Array, count: int) -> tuple[int, int]:
    size = net = 0
    for place in range(u64(count)):
        size, net = size + abs(residuals[place]), net + residuals[place]
    return size, net


@step
def _shift(residuals: Array, count: int) -> None:
    for place in range(u64(count)):
        residuals[place] <<= SHIFT


@step
def _worthwhile(work: Workspace, count: int, size: int) -> float:
    """The residual for each unit of cost that is worth a push. The mean is one of square roots."""
    scale, roots = np.float32(2.0**28 / size), 0
    for place in range(u64(count)):
        residual = np.float32(abs(work.residuals[place]))
        roots += np.int32(np.sqrt(residual * scale * work.costs[place]))  # type: ignore[assignment]
    return CHOOSY * size * 2.0**28 / roots / roots


@step
def _choose(work: Workspace, count: int, bar: float) -> int:
    """Lists the places whose residual is above `bar` for each unit of cost, and counts them."""
    chosen, least = u64(0), np.float32(bar)
    for first in range(u64(0), u64(count), u64(64)):
        size, found = min(u64(64), u64(count) - first), 0
        for k in range(size):  # in vector registers, as most blocks have none
            found += np.float32(abs(work.residuals[first + k])) > least * work.costs[first + k]
        for place in range(first, first + size if found else first):
            work.chosen[chosen] = place
            chosen += u64(np.float32(abs(work.residuals[place])) > least * work.costs[place])
    return np.int64(chosen)  # type: ignore[return-value]


@step
def _uncopied(offsets: Array, work: Workspace, chosen: int) -> tuple[int, int]:
    """How many of the chosen places have their first push, and how many links those have."""
    fresh = links = 0
    for place in work.chosen[:chosen]:
        if work.starts[place] == NEW:
            number = u64(work.numbers[place])
            fresh, links = fresh + 1, links + offsets[number + ONE] - offsets[number]
    return fresh, links


@step
def _copy(
    offsets: Array,
    targets: Array,
    weights: Array,
    work: Workspace,
    chosen: int,
    count: int,
    copied: int,
    damping: float,
) -> tuple[int, int]:
    """Copies those links, and gives their targets places. Self-links are solved for instead."""
    for place in work.chosen[:chosen]:
        if work.starts[place] != NEW:
            continue
        number, work.starts[place] = work.numbers[place], copied
        start, stop = u64(offsets[number]), u64(offsets[u64(number) + ONE])
        heaviest = 0.0
        if weights is not None:
            for link in range(start, stop):
                heaviest = max(heaviest, weights[link])
        inner = outer = (0.0, 0.0)  # the weights of self-links, and of the others
        for link in range(start, stop):
            prefetch(work.places, targets[min(link + u64(16), stop - ONE)])
            target, weight = targets[link], 1.0 if weights is None else weights[link] / heaviest
            if target == number:
                inner = _added(inner, weight)
                continue
            known = work.places[target]
            work.numbers[u64(count)] = target
            count += known == 0
            work.places[target] = known = np.uint32(count) if known == 0 else known
            work.columns[u64(copied)] = known - 1
            if weights is not None:
                work.weights[u64(copied)], outer = weight, _added(outer, weight)
            copied += 1
        work.lengths[place] = length = copied - work.starts[place]
        away, loops = length if weights is None else outer[0] + outer[1], inner[0] + inner[1]
        divisor = away + (1 - damping) * loops
        work.gains[place] = (away + loops) / divisor if divisor else 1.0
        work.spreads[place] = damping / divisor if away else 0.0
    return count, copied


@step
def _round(
    work: Workspace, weights: Array, chosen: int, excess: float, unit: float
) -> tuple[float, float, int]:
    """Pushes the chosen places in turn. Gives the rank sent, what was rounded, and links read."""
    residuals, columns, most = work.residuals, work.columns, float(ROOMY // max(chosen, 1))
    moved, held, read = 0.0, 0.0, 0
    for place in work.chosen[:chosen]:
        residual = residuals[place]
        extra = np.int64(min(max(residual * excess, -most), most))
        residuals[place], taken = -extra, float(residual + extra)
        rank, spread = taken * unit * work.gains[place], taken * work.spreads[place]
        work.sent[place] += rank
        moved, held = moved + rank, held + (abs(work.sent[place]) + 16 * abs(rank))
        link = u64(work.starts[place])
        stop, read = link + work.lengths[place], read + work.lengths[place]
        while True:  # past the row's end, a chunk adds 0 to whatever places follow
            for k in range(CHUNK):
                share = spread if weights is None else spread * work.weights[link + k]
                residuals[columns[link + k]] += np.int64(share) if link + k < stop else 0
            link += CHUNK
            if link >= stop:
                break
    return moved, held, read


@step
def _added(total: tuple[float, float], term: float) -> tuple[float, float]:
    """A sum and what rounding took from it, with one more term: Knuth's TwoSum."""
    rounded = total[0] + term
    part = rounded - total[0]
    return rounded, total[1] + ((total[0] - (rounded - part)) + (term - part))


@kernel(allocates=False)
def _total(terms: Array) -> float:
    total = (0.0, 0.0)
    for term in terms:
        total = _added(total, term)
    return total[0] + total[1]


@kernel
def _start(
    numbers: Array, residuals: Array, sent: Array, ranks: Array, unit: float, rounding: float
) -> tuple[Array, Array, Array, float, float]:
    """A `Start`'s fields. In NumPy, threads would spend longer in handing each other the GIL."""
    count, total = len(numbers), _total(ranks)
    size, net = _measure(residuals, count)
    parts = residuals[:count] * (unit / total), sent[:count] / total
    return numbers.copy(), *parts, net * unit / total * (2 * net > size), rounding / total


@kernel(brief=True)
def _best(
    numbers: Array, ranks: Array, scale: float, top: int, among: Array
) -> tuple[Array, Array]:
    """The `top` numbers and values above 0, in the order of results."""
    heap = [(0.0, 1)] * max(top, 1)  # the worst first. No value of 0 beats these
    for place, number in enumerate(numbers):
        entry = ranks[place] * scale, -np.int64(number)
        if entry[0] < heap[0][0] or entry < heap[0]:
            continue
        if among is not None:
            found = np.searchsorted(among, number)
            if found == len(among) or among[found] != number:
                continue
        heapq.heapreplace(heap, entry)  # type: ignore[misc]
    best, values, kept = np.empty(top, np.uint32), np.empty(top), 0
    for place in range(top - 1, -1, -1):
        value, negated = heapq.heappop(heap)
        best[place], values[place], kept = -negated, value, kept + (value > 0)
    return best[:kept], values[:kept]
