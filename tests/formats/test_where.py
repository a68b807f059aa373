"""`--where`, over every kind of table."""

import operator
import random

import pyarrow as pa
import pyarrow.parquet
import pytest

from tests.support.reading import named, read, refusal, save

CRAWL = """\
Type,Source,Destination,Status,Follow,Seen
Hyperlink,a,b,200,true,2024-01-31 10:00
Image,a,logo,200.0,false,2024-02-01
Script,b,,,false,
Hyperlink,b,c,404,True,2023-12-01T08:00
"""
SIGNS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, ">": operator.gt}
SIGNS |= {"<=": operator.le, ">=": operator.ge}


@pytest.mark.parametrize(
    ("where", "targets"),
    [
        ("Type=Hyperlink", "b c"),
        (" type == 'Image' ", "logo"),
        ("1=Image", "logo"),
        ("Destination!=", "b logo c"),
        ("Status=200", "b logo"),
        ("Status<400", "b logo"),
        ("Follow=TRUE", "b c"),
        ("Seen>2024-01-31", "logo"),
        ("Seen<=2024-01", "b c"),
        (["Type=Hyperlink", "Status>=300"], "c"),
    ],
)
def test_keeps_the_rows_that_meet_it(tmp_path, where, targets):
    assert [link[1] for link in named(save(tmp_path, CRAWL), where=where)] == targets.split()


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("Type", "COLUMN=VALUE"),
        ("Kind=Image", "does not pick one column"),
        ("Type=hyperlink", "keeps no row; 'Type' starts with 'Hyperlink', 'Image'"),
        ("Type>3", "line 2: 'Hyperlink' is not a number"),
        ("Type>Image", "only to a number"),
        ("Type!=Image", "line 4: the target is empty"),
    ],
)
def test_refusals(tmp_path, where, cause):
    assert cause in refusal(save(tmp_path, CRAWL), where=where)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("1,2,4,99\n2,3,-1,99\n2,1,2,99\n", {"weight": "3"}),
        ("from;to;weight\n1;2;4,0\n2;3;-0,5\n2;1;2\n", {}),
        ("%%MatrixMarket matrix coordinate real general\n3 3 3\n1 2 4\n2 3 -1\n2 1 2\n", {}),
    ],
)
def test_the_advice_on_a_negative_weight_works(tmp_path, text, options):
    path = save(tmp_path, text)
    assert "where='3>0'" in refusal(path, **options)
    assert named(path, where="3>0", **options) == [("1", "2", 4), ("2", "1", 2)]
    assert "kept 2 of 3 rows" in read(path, where="3>0", **options)[0].notes[-1]


@pytest.mark.parametrize("sign", SIGNS)
@pytest.mark.parametrize("kind", ["text", "int64", "float32", "dictionary", "string_view"])
def test_agrees_with_python_on_all_shares(tmp_path, sign, kind):
    draw = random.Random(1)
    rows = [(k, draw.randrange(9), draw.choice([None, -1, 0, 3, 10])) for k in range(60)]
    columns = [pa.array(column) for column in zip(*rows, strict=True)]
    if kind == "text":
        lines = [f"{a},{b},{'' if c is None else c}\n" for a, b, c in rows]
        path = save(tmp_path, "".join(["from,to,n\n", *lines]))
    else:
        text = columns[2].cast("string")
        columns[2] = text.dictionary_encode() if kind == "dictionary" else text.cast(kind)
        table, path = pa.table(columns, ["from", "to", "n"]), tmp_path / "links.arrow"
        with pa.ipc.new_file(str(path), table.schema) as writer:
            writer.write_table(table, 7)
    found = [read(path, part, 3, numbered=True, where=f"n{sign}3")[1] for part in range(3)]
    expected = [(a, b) for a, b, n in rows if (sign == "!=" if n is None else SIGNS[sign](n, 3))]
    assert sorted(link for share in found for link in share) == expected


def test_a_typed_row_keeps_its_number_and_only_kept_rows_need_ends(tmp_path):
    columns = {"from": ["a", None, "b", None], "to": ["b"] * 4, "keep": [True, False, True, None]}
    pa.parquet.write_table(pa.table(columns), path := tmp_path / "links.parquet")
    assert named(path, where="keep=true") == [("a", "b"), ("b", "b")]
    assert "row 4: the source is missing" in refusal(path, where="keep!=false")


def test_long_integers_are_compared_exactly_and_names_as_text(tmp_path):
    path = save(tmp_path, f"from,to,time\n007,a,{2**60}\n7,b,{2**60 + 1}\n")
    assert named(path, where=f"time>{2**60}") == named(path, where="from=7") == [("7", "b")]


def test_a_later_condition_sees_only_the_rows_kept_so_far(tmp_path):
    path = save(tmp_path, 'from,to,kind,size\na,b,text,"so, so"\nb,c,file,1.5\nc,a,file,\n')
    assert named(path, where=["kind=file", "size>1"]) == [("b", "c")]
