"""The usual names of columns."""

import re
from collections.abc import Sequence
from itertools import product

# The two ends of a link. Either word may carry the same affixes: from_id, to_id.
END_NAMES = [
    ("source", "target"),
    ("source", "destination"),
    ("source", "dest"),
    ("from", "to"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("src", "trg"),
    ("origin", "destination"),
    ("origin", "dest"),
    ("citing", "cited"),
]
# These choose columns under a header, but are too common as names to show that a row is one.
WEAK_END_NAMES = [
    ("head", "tail"),
    ("subject", "object"),
    ("start", "end"),
    ("u", "v"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("follower", "followed"),
    ("follower", "followee"),
    ("von", "nach"),
    ("quelle", "ziel"),
    ("source", "cible"),
    ("origen", "destino"),
]
# A row of three with one of these in the middle names the parts of triples.
RELATIONS = {"relation", "relationship", "rel", "predicate", "interaction"}
TRIPLES = ["s", "p", "o"], ["h", "r", "t"]

AFFIX = "(?:particle|node|vertex|page|link|user|paper|id|cid|name|label|url|uri|title|index)"
# What pandas, Polars, Spark and R call a column that has no name: "Unnamed: 0.1", "_c0", "...1".
PLACEHOLDER = r"|\d+|(?:unnamed|column|col|field|_c|f)[:_ ]*[\d.]*|(?:_|\.\.\.)\d+"

WORDS = {
    "weight": {"weight", "weights", "edgeweight", "wt", "count", "counts", "freq", "frequency"}
    | {"gewicht", "poids", "peso", "count1"},  # beside WEAK_END_NAMES' languages; Spark's count(1)
    "neuron": {"neuron", "neuronid", "account", "address"},
    "stake": {"stake", "stakes", "amount", "balance"},
    "particle": {"particle", "node", "vertex", "name", "id", "label", "cid", "seed"},
    "query": {"query", "queryid", "set", "group", "topic"},
    "id": {"id", "number", "index"},
    "name": {"name", "label", "particle", "url", "host", "domain", "title"},
    "direction": {"type", "edgetype", "direction", "directed", "isdirected", "undirected"},
}

# The bulk files of graph databases give a type after a name, and mark the two ends.
TYPE = re.compile(
    r"(?:[:(](?:id|byte|short|long|bool|boolean|char|string|date|datetime)"
    r"|[:( ](?:int|integer|float|double|real|varchar)\d*)(?:[(){].*)?$",
    re.I,
)
MARKS = {
    "source": re.compile(r"~from|[^:]*:START_ID(?:\((.+)\))?(?:\{.*\})?", re.I),
    "target": re.compile(r"~to|[^:]*:END_ID(?:\((.+)\))?(?:\{.*\})?", re.I),
}


def plain(cell: str) -> str:
    """`cell` without its case, spaces, punctuation and declared type."""
    return re.sub(r"[\W_]+", "", TYPE.sub("", cell).casefold())


def is_number(cell: str) -> bool:
    return bool(
        re.fullmatch(r"[-+]?(?:[.,]?\d[\d.,]*(?:e[-+]?\d+)?|nan|inf(?:inity)?)", cell, re.I)
    )


def is_date(cell: str) -> bool:
    return bool(
        re.fullmatch(r"(?:\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})(?:[ T]\d.*)?", cell)
    )


def is_placeholder(cell: str) -> bool:
    """Whether `cell` is what a tool calls a column that has no name."""
    return bool(re.fullmatch(PLACEHOLDER, cell, re.I))


def is_index_header(cells: Sequence[str]) -> bool:
    """Whether this is pandas' header for an index and then columns with no names: `,0,1`."""
    return len(cells) > 2 and list(cells) == ["", *map(str, range(len(cells) - 1))]


def named(header: Sequence[str], role: str) -> list[int]:
    """The columns that bear a usual name for `role`."""
    if role in WORDS:
        return [column for column, cell in enumerate(header) if plain(cell) in WORDS[role]]
    words = [pair[role == "target"] for pair in END_NAMES]
    usual = {column for word in words for column, _ in _affixed(header, word)}
    return _marked(header, role) or sorted(usual)


def end_pairs(header: Sequence[str]) -> list[tuple[int, int]]:
    """The (source, target) columns whose names belong together, by the strongest sign there is."""
    marked = list(product(_marked(header, "source"), _marked(header, "target")))
    words = list(map(plain, header)) if len(header) == 3 else []
    triple = [(0, 2)] if words and (words[1] in RELATIONS or words in TRIPLES) else []
    return marked or _pairs(header, END_NAMES) or _pairs(header, WEAK_END_NAMES) or triple


def are_source_and_target(one: str, other: str) -> bool:
    """Whether two titles differ by the names of the ends, whatever else they say: src_ip, dst_ip.

    That is too little to choose them, as src_port and dst_port show, but it tells their order.
    """
    first, second = _words(one) - _words(other), _words(other) - _words(one)
    return any(a in first and b in second for a, b in END_NAMES + WEAK_END_NAMES)


def _words(cell: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", cell)}


def id_space(cell: str) -> str | None:
    """What an end's ids stand for, if its title says so as `:START_ID(Reader)` does."""
    mark = MARKS["source"].fullmatch(cell) or MARKS["target"].fullmatch(cell)
    return mark[1] if mark else None


def _marked(header: Sequence[str], role: str) -> list[int]:
    return [column for column, cell in enumerate(header) if MARKS[role].fullmatch(cell)]


def _pairs(header: Sequence[str], ends: list[tuple[str, str]]) -> list[tuple[int, int]]:
    """The columns named by one of `ends`, with the same affixes. Those with none win."""
    pairs = {
        (source, target): affixes
        for words in ends
        for (source, affixes), (target, same) in product(*(_affixed(header, w) for w in words))
        if affixes == same
    }
    return [pair for pair, affixes in pairs.items() if not any(affixes)] or list(pairs)


def _affixed(header: Sequence[str], word: str) -> list[tuple[int, tuple[str, ...]]]:
    """The first few columns called `word`, with the affixes that they give it."""
    pattern = re.compile(f"({AFFIX}?){word}({AFFIX}{{0,2}})")
    found = ((pattern.fullmatch(plain(cell)), column) for column, cell in enumerate(header))
    return [(column, match.groups()) for match, column in found if match][:8]


def is_known(cells: Sequence[str], roles: tuple[str, ...]) -> bool:
    """Whether `cells` hold the usual names of all of `roles`."""
    return not any(map(is_number, cells)) and all(named(cells, role) for role in roles)
