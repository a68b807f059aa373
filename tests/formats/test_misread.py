"""Files that are easy to misread give the right links, or a refusal that names the cause."""

import gzip
import json
import random
import re

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

import rankd
from tests.support.commands import RANKD, result_of
from tests.support.daemons import Daemon
from tests.support.paths import ROOT
from tests.support.reading import named, read, refusal, save

FOLDER = ROOT / "tests" / "data" / "misread"
CASES = {case["name"]: case for case in json.loads((FOLDER / "cases.json").read_text())["cases"]}
CAUSES = {
    "adjacency-list": "adjacency list",
    "adjacency-matrix": "adjacency matrix",
    "bracketed-pairs": "brackets",
    "count-above": "a count",
    "count-line": "counts",
    "dimacs": "DIMACS",
    "list-in-a-cell": "list in one cell",
    "matrix-with-header": "adjacency matrix",
    "metis": "METIS",
    "metis-regular": "METIS",
    "tar-archive": "tar archive",
    "tgf": "TGF",
}


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_each_case_is_ranked_rightly_or_refused_for_its_cause(tmp_path, name, packed):
    path = FOLDER / CASES[name]["args"][0]
    if packed and path.suffix != ".gz":  # and with no ending to go by
        path = save(tmp_path, gzip.compress(path.read_bytes()), "links.gz")
    options = {"unweighted": "--unweighted" in CASES[name]["args"]}
    if name in CAUSES:
        assert CASES[name]["may_refuse"] and CAUSES[name] in refusal(path, **options)
    else:
        ranks = {str(k): v for k, v in rankd.pagerank(path, backend="cpu", **options).items()}
        assert ranks == pytest.approx(CASES[name]["ranks"], abs=1e-9)


@pytest.mark.parametrize("name", sorted(CAUSES.keys() - {"count-line"}))
@pytest.mark.parametrize("options", [{"unweighted": True}, {"header": True}, {"header": False}])
def test_no_common_flag_turns_a_refusal_into_a_misread(name, options):
    refusal(FOLDER / CASES[name]["args"][0], **options)


def graph(size, words):
    """Links with no repeat or loop, in which every particle is a source."""
    draw = random.Random(size)
    ids = [f"p{k}x" if words else str(k) for k in range(1, size + 1)]
    others = ((a, draw.sample(ids, draw.randint(2, 4))) for a in ids)
    return [(a, b) for a, targets in others for b in targets if a != b]


@pytest.mark.parametrize("words", [False, True])
def test_pandas_index_above_unnamed_columns_is_no_end(tmp_path, words):
    links, path = graph(8, words), tmp_path / "links.csv"
    frame = pd.DataFrame(links)
    frame.to_csv(path)
    assert named(path) == links
    frame[2] = 0.5
    frame.to_csv(path)
    assert "weight=4" in refusal(path)
    assert named(path, weight="4") == [(*link, 0.5) for link in links]
    pd.DataFrame([[0, 2, 1], [1, 0, 0], [0, 3, 0]]).to_csv(path)
    assert "adjacency matrix" in refusal(path, unweighted=True)


def both_ways(links):
    return links + [(b, a) for a, b in links]


def by_source(links):
    lists = {}
    for source, target in links:
        lists.setdefault(source, []).append(target)
    return lists


def write(top, row, links, mark):
    rows = [row.format(a=a, b=b, k=k + 1, day=k % 28 + 1) for k, (a, b) in enumerate(links)]
    return "\n".join([*filter(None, [top]), *rows, ""]).replace(",", mark)


# A top, and a row from a to b that is the kth.
READ = {
    "attribute called target": ("Target,Destination,Source", "_self,{b},{a}"),
    "origin of the data": ("source,source,target", "wiki,{a},{b}"),
    "times called from and to": ("source,target,from,to", "{a},{b},2024-01-{day},2024-02-{day}"),
    "neo4j with names": ("since:int,to:END_ID(P),by:START_ID(P)", "2020,{b},{a}"),
    "neo4j with a source": (":START_ID,source:string,:END_ID", "{a},web,{b}"),
    "gremlin": ("~id,~from,~to,~label", "e{k},{a},{b},knows"),
    "triples": ("subject,predicate,object", "{a},likes,{b}"),
    "head and tail": ("head,relation,tail", "{a},r{day},{b}"),
    "short triples": ("h,r,t", "{a},7,{b}"),
    "a relation": ("who,relation,whom", "{a},likes,{b}"),
    "arrows": ("", "{b},<-,{a}"),
    "a call first": ("call_id,caller,callee", "{k},{a},{b}"),
    "a header below tight remarks": ("#nodes,5\ntarget,source", "{b},{a}"),
    "id first": ("id,node_a,node_b", "{k},{a},{b}"),
    "twins in reverse": ("id,node2,node1", "{k},{b},{a}"),
    "edge id first": ("edge_id,payer,payee", "{k},{a},{b}"),
    "date first": ("when,winner,loser", "2024-01-{day},{a},{b}"),
    "id and date first": ("id,date,node1,node2", "{k},2024-01-{day},{a},{b}"),
    "commented names": ("# made by hand\n% dst,src", "{b},{a}"),
    "commented names and a time": ("# columns: to,from,time\n#", "{b},{a},1700000000"),
    "tight names": ("#target,source", "{b},{a}"),
    "tight remarks": ("%links of 2024\n%nodes,12\n%edges,40", "{a},{b}"),
    "slashes": ("// a graph of some size", "{a},{b}"),
    "row names": ('"to","from","note"', '"{k}","{b}","{a}","x"'),
    "all directed": ("Source,Target,Type", "{a},{b},Directed"),
    "a type that is no direction": ("Source,Target,Type", "{a},{b},friend"),
    "said to be directed": ("# Directed graph, made from an undirected one", "{a},{b}"),
    "any affix, in reverse": ("dst_ip,srcIP,bytes", "{b},{a},9{k}.5"),
    "an id before any affix": ("id,to_account,from_account", "{k},{b},{a}"),
    "mail": ("recipient,sender,subject", "{b},{a},re{k}"),
    "german": ("Ziel,Quelle", "{b},{a}"),
    "ports after the ends": ("node1,node2,dst_port,src_port", "{a},{b},{day},{day}"),
    "a ruler": ("to,from\n---,---", "{b},{a}"),
    "readr's row numbers": ("...1,node1,node2", "{k},{a},{b}"),
    "asymmetric": ("% asym unweighted", "{a},{b}"),
}
UNDIRECTED = {
    "gephi": ("Source,Target,Type,Id", "{a},{b},undirected,{k}"),
    "a switch": ("from,to,directed", "{a},{b},FALSE"),
    "the opposite switch": ("from,to,undirected", "{a},{b},1"),
    "dashes": ("", "{a},--,{b}"),
    "snap": ("# Undirected graph: x.txt\n# Nodes: 5\n# FromNodeId,ToNodeId", "{a},{b}"),
    "konect": ("%sym unweighted\n% 9 9 9", "{a},{b}"),
    "a setting": ("# name: x\n# directed: false", "{a},{b}"),
}
DOUBTED = {
    "two pairs of ends": ("from,to,source,target", "{a},{b},{b},{a}", "is the source"),
    "two weights": ("from,to,weight,Weight", "{a},{b},1,2", "is the weight"),
    "a relation between": ("who,kind,whom", "{a},likes,{b}", "source=1 target=3"),
    "unnamed triples": ("", "{a},likes,{b}", "source=1 target=3"),
    "an id before two kinds": ("id,reader,book", "e{k},{a},b{b}", "may not be the ends"),
    "only times are named": ("x,y,from,to", "{a},{b},2024-01-{day},2024-02-{day}", "dates"),
    "a measure first": ("amount,to_bank,from_bank", "{day},{b},{a}", "source=3 target=2"),
    "a counter first": ("match,home,away", "{k},{a},{b}", "source=2 target=3"),
    "a commented third name": ("# from,to,w", "{a},{b},{day}", "weight=3"),
    "facts": ("", "edge({a},{b}).", "brackets"),
    "tuples": ("", "('{a}', '{b}')", "brackets"),
    "sets in a list": ("", "{{{a},{b}}},", "brackets"),
}
SIZES = pytest.mark.parametrize("size", [6, pytest.param(1500, marks=pytest.mark.slow)])
KINDS = pytest.mark.parametrize("words", [False, True], ids=["integers", "words"])
MARKS = pytest.mark.parametrize("mark", [",", "\t", " "], ids=["comma", "tab", "space"])


@SIZES
@KINDS
@MARKS
def test_what_is_not_ambiguous_is_read(tmp_path, size, words, mark):
    links, wrong = graph(size, words), {}
    for forms, expected in (READ, links), (UNDIRECTED, both_ways(links)):
        for form, (top, row) in forms.items():
            try:
                if sorted(named(save(tmp_path, write(top, row, links, mark)))) != sorted(expected):
                    wrong[form] = "misread"
            except rankd.InputError as error:
                wrong[form] = str(error)
    assert not wrong, "\n".join(map(str, wrong.items()))


@SIZES
@KINDS
@pytest.mark.parametrize("form", DOUBTED)
def test_what_is_ambiguous_is_refused_and_the_advice_is_right(tmp_path, form, size, words):
    top, row, cause = DOUBTED[form]
    links = graph(size, words)
    path = save(tmp_path, write(top, row, links, ","))
    message = refusal(path, unweighted="weight" not in cause, header=top[:1].isalpha() or None)
    assert cause in message
    if advice := re.search(r"source=(\d) target=(\d)", message):
        assert named(path, source=advice[1], target=advice[2], header=bool(top)) == links


@SIZES
@KINDS
@pytest.mark.parametrize(
    ("row", "mark", "cause"),
    [
        ("{} {}", " ", "adjacency list"),
        ("{},{}", ",", "adjacency list"),
        ("{}: {}", " ", "adjacency list"),
        ("{}\t{}", ",", "list in one cell"),
        ("{},{}", ";", "list in one cell"),
        ("{}\t{}", " ", "list in one cell"),
        ('{},"[{}]"', ", ", "list in one cell"),
    ],
)
def test_several_targets_in_a_row(tmp_path, size, words, row, mark, cause):
    rows = [row.format(a, mark.join(bs)) for a, bs in by_source(graph(size, words)).items()]
    for options in {}, {"unweighted": True}:
        assert cause in refusal(save(tmp_path, "\n".join(rows)), **options)


@pytest.mark.parametrize("size", [4, 7, 150])
@pytest.mark.parametrize("above", [False, True])
@pytest.mark.parametrize("beside", [False, True])
@KINDS
def test_matrices(tmp_path, size, above, beside, words):
    lists = by_source(graph(size, words))
    rows = [[a] * beside + [str(int(b in lists[a])) for b in lists] for a in lists]
    text = "\n".join(map(",".join, [[""] * beside + list(lists)] * above + rows))
    assert "adjacency matrix" in refusal(save(tmp_path, text), unweighted=True)


@SIZES
@pytest.mark.parametrize(
    "top", ["{n} {m}", "{m} {n}", "{n} {n} {m}", "{n}", "{n}\n{m}", "nodes {n}\nedges {m}"]
)
@pytest.mark.parametrize("weight", ["", " 2"])
def test_counts_above_the_links(tmp_path, size, top, weight):
    links = graph(size, False)
    path = save(tmp_path, write(top.format(n=size, m=len(links)), "{a} {b}" + weight, links, " "))
    assert "count" in refusal(path, unweighted=True)
    assert "count" in refusal(path, part=0, parts=2, numbered=True, unweighted=True)


def test_the_advice_on_a_count_line_is_right(tmp_path):
    links = graph(6, False)
    path = save(tmp_path, write(f"6 {len(links)}", "{a} {b}", links, " "))
    assert named(path, header=True) == links
    assert named(path, header=False) == [("6", str(len(links))), *links]


@SIZES
@pytest.mark.parametrize("reach", [1, 2])
def test_metis_with_rows_of_one_width(tmp_path, size, reach):
    steps = [step for step in range(-reach, reach + 1) if step]
    rows = [" ".join(str((k + step) % size + 1) for step in steps) for k in range(size)]
    assert "METIS" in refusal(save(tmp_path, "\n".join([f"{size} {size * reach}", *rows])))


SOUND = {
    "two kinds": ("reader,book", "r{a},b{b}"),
    "two kinds and a rating": ("user,movie,rating", "{a},m{b},{day}"),
    "two kinds and a time": ("user_id,item_id,stars,timestamp", "u{a},{b},{day},1700000{k}"),
    "two kinds and an unusual measure": ("user,genre,dwell", "{a},g{b},{k}"),
    "two kinds and a remark": ("author,paper,note", "{a},doi{b},note{k}"),
    "two kinds and two countries": ("customer,product,ships,bills", "c{a},p{b},us,us"),
    "named kinds": ("source,target,kind", "s{a},t{b},x"),
    "one kind and two ports": ("client,server,port1,port2", "{a},{b},{day},{day}"),
    "a weight and a count": ("from,to,count,weight", "{a},{b},7,1"),
    "a tree": ("id,parent,depth", "{k},{day},{day}"),
    "names with commas": ("person,place", '{a},"Town{b}, Land"'),
    "names with spaces": ("", "{a},Page {b}"),
    "names in brackets": ("", "({a}),({b})"),
    "hashtags": ("", "#{a},{b}"),
    "versions": ("", "{a}.0,{b}.0"),
}


@SIZES
@KINDS
@pytest.mark.parametrize("form", SOUND)
def test_sound_files_keep_their_first_two_columns(tmp_path, form, size, words):
    top, row = SOUND[form]
    path = save(tmp_path, write(top, row, graph(size, words), ","), "links.csv")
    titles = top.split(",") if top else ["a", "b"]
    table = pa.csv.read_csv(
        path,
        pa.csv.ReadOptions(column_names=titles, skip_rows=bool(top)),
        convert_options=pa.csv.ConvertOptions(column_types=dict.fromkeys(titles, pa.string())),
    )
    expected = list(zip(table[0].to_pylist(), table[1].to_pylist(), strict=True))
    assert [link[:2] for link in named(path, header=bool(top))] == expected
    pa.parquet.write_table(table, tmp_path / "links.parquet")
    assert [link[:2] for link in named(tmp_path / "links.parquet")] == expected


def test_each_row_has_its_own_direction_unless_a_flag_says(tmp_path):
    text = "Source,Target,Type,Weight\na,b,Directed,1\nb,c,Undirected,2\nc,c,Mutual,3\nc,d,,4\n"
    path, written = (
        save(tmp_path, text),
        [("a", "b", 1), ("b", "c", 2), ("c", "c", 3), ("c", "d", 4)],
    )
    assert named(path) == [*written, ("c", "b", 2)]
    assert named(path, directed=True) == written
    assert len(named(path, undirected=True)) == 7
    pa.parquet.write_table(pa.csv.read_csv(path), tmp_path / "links.parquet")
    assert named(tmp_path / "links.parquet") == named(path)
    late = save(tmp_path, text + "a,b,Directed,1\n" * 5000 + "a,c,Sideways,1\n")
    assert "line 5006: the direction" in refusal(late)


def test_later_parts_keep_the_first_ones_declarations(tmp_path):
    save(tmp_path, "% sym posweighted\n1 2 5\n", "parts/0")
    save(tmp_path, "2 3 7\n", "parts/1")
    assert sorted(read(tmp_path / "parts")[1]) == [(0, 1, 5), (1, 0, 5), (1, 2, 7), (2, 1, 7)]


def test_id_spaces(tmp_path):
    save(tmp_path, ":START_ID(Person),:END_ID(Person)\n1,2\n", "parts/knows.csv")
    save(tmp_path, ":END_ID(Book),:START_ID(Person)\n2,1\n", "parts/reads.csv")
    assert named(tmp_path / "parts") == [("1", "2"), ("1", "Book:2")]
    assert "id spaces" in refusal(tmp_path / "parts", numbered=True)
    konect = save(tmp_path, "% bip unweighted\n1 1\n")
    assert "bipartite" in refusal(konect)
    assert named(konect, undirected=True) == [("left:1", "right:1"), ("right:1", "left:1")]


@pytest.mark.parametrize("text", ["1.0\t2\n2.00\t10\n", "1;2,0\n2;10,0\n"])
def test_one_end_saved_as_floats(tmp_path, text):
    assert named(save(tmp_path, text)) == [("1", "2"), ("2", "10")]


def test_a_typed_stream_loses_no_row_to_the_sample(tmp_path):
    links = graph(20, True)
    table = pa.table(
        {"id": range(len(links)), "node1": [a for a, _ in links], "node2": [b for _, b in links]}
    )
    with pa.ipc.new_stream(str(tmp_path / "links"), table.schema) as writer:
        writer.write_table(table, 25)
    assert named(tmp_path / "links") == links


@pytest.mark.parametrize("below", ["", "who whom\n"])
def test_the_header_flag_takes_no_second_comment_for_a_link(tmp_path, below):
    path = save(tmp_path, f"#my graph\n#second line\n{below}a b\nb a\n")
    assert named(path, header=True) == [("a", "b"), ("b", "a")]


@pytest.mark.parametrize("title", ["weight:Double(single)", "weight (float)", "weight FLOAT64"])
def test_a_weight_with_its_type(tmp_path, title):
    assert named(save(tmp_path, f"src:ID,dst:ID,{title}\na,b,2\n")) == [("a", "b", 2)]


def test_floats_among_other_names_and_with_exponents(tmp_path):
    path = save(tmp_path, "from,to\n1,2.0\n2,1.0\n3,v1.0\n")
    assert named(path) == [("1", "2"), ("2", "1"), ("3", "v1.0")]
    assert "exponent" in refusal(save(tmp_path, "1,2.0E+00\n2,1.0E+00\n"))


@pytest.mark.parametrize(("row", "stray"), [("3,NA", "NA"), ("3,\\N", "\\N"), ("from,to", "from")])
def test_a_missing_id_or_a_second_header_is_no_particle_among_integers(tmp_path, row, stray):
    links = graph(12, False)
    path = save(tmp_path, write("from,to", "{a},{b}", links, ",") + row)
    assert "the ids are integers" in refusal(path)
    assert named(path, where=[f"from!={stray}", f"to!={stray}"]) == links
    words = save(tmp_path, write("from,to", "{a},{b}", graph(12, True), ",") + row)
    assert repr(stray) in read(words)[0].notes[-1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("from,to\n1.23457E+15,7\n7,8\n", "rounded"),
        ("1: 2\n2: 3\n3: 1\n", "adjacency list"),
        ("1,1,2,2,3,3,4,4,5\n2,3,1,3,1,2,5,1,1\n", "a link in each column"),
        ("Carrier,Carrier ID,Source port,Source port ID,Target port\nx,1,a,1,b\nx,1,b,2,a", "'Sou"),
        ("Id,Label,Size\n0,a,1\n1,b,1\n", "list of vertices"),
        (b"\x80\x04\x95\x10\x00", "pickle"),
    ],
)
def test_the_refusal_names_the_real_cause(tmp_path, text, cause):
    assert cause in refusal(save(tmp_path, text), unweighted=True)


@pytest.mark.parametrize("row", ["{}\t{}\t{}", '{},{},"{}"', "{};{};{}"])
def test_decimal_commas_with_any_delimiter(tmp_path, row):
    def table(*weights):
        rows = [("from", "to", "weight"), *(("a", "b", weight) for weight in weights)]
        return save(tmp_path, "\n".join(row.format(*cells) for cells in rows))

    assert named(table("0,5", "1,250", "1"), where="weight>1") == [("a", "b", 1.25)]
    assert "thousands" in refusal(table("1.250" if ";" in row else "1,250", "1"))


def test_a_column_of_one_value_is_no_source(tmp_path):
    path = save(tmp_path, write("season,home,away", "1,{a},{b}", graph(12, False), ","))
    assert "source=2 target=3" in refusal(path)


def test_tabs_that_pad_commas_are_no_part_of_a_name(tmp_path):
    assert named(save(tmp_path, "from,\tto\na,\tb\n")) == [("a", "b")]


def test_one_busy_user_at_the_top_is_not_taken_for_a_row_number(tmp_path):
    rows = "".join(f"u1,i{k},i{k + 1}\n" for k in range(30))
    assert "may not be the ends" in refusal(save(tmp_path, "user_id,item,next\n" + rows))


def test_konect_s_first_line_names_its_columns(tmp_path):
    assert named(save(tmp_path, "% asym unweighted\n1 2 1 1700000000\n")) == [("1", "2", 1)]


def test_a_column_of_directions_is_no_end(tmp_path):
    assert "no column for the source" in refusal(
        save(tmp_path, "Target,Type\na,Undirected\n"), header=True
    )


def test_push_reads_as_rank_does(tmp_path):
    flags = FOLDER / "type-undirected.csv", "--where", "Weight>1", "--where", "Source!=fir"
    ranked = result_of(*RANKD, "rank", *flags, "--backend", "cpu")
    assert (ranked["particles"], ranked["links"]) == (4, 6)
    with Daemon(tmp_path / "data", backend="cpu") as daemon:
        result_of(*RANKD, "push", *flags, "--server", daemon.address)
        assert result_of(*RANKD, "window", "--server", daemon.address)["root"] == ranked["root"]


def test_the_first_part_decides_the_ends_for_all(tmp_path):
    save(tmp_path, "Source,Destination,Target\na,b,_top\nb,a,_top\n", "parts/0")
    save(tmp_path, "Source,Destination,Target\nc,d,c\n", "parts/1")
    assert named(tmp_path / "parts") == [("a", "b"), ("b", "a"), ("c", "d")]


@pytest.mark.parametrize(
    "comment", ["undirected: false", "Undirected edges: 0", "Undirected version: see x.txt"]
)
def test_a_mention_of_undirected_declares_nothing(tmp_path, comment):
    graph, links = read(save(tmp_path, f"# {comment}\n1 2\n"))
    assert links == [(0, 1)] and "undirected=True" in graph.notes[-1]
