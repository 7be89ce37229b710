"""However a file was saved, it is read as the clean one is, or refused with the cause."""

import gzip
import io
import sys

import polars as pl
import pytest

from openslopeone.errors import InputError
from openslopeone.importing import delimited
from openslopeone.importing.read_ratings import read_ratings

CLEAN = "user,item,rating\n1,10,4.5\n1,20,3\n2,10,2\n"
BARE = CLEAN.partition("\n")[2]
ROWS = [(1, 10, 45000), (1, 20, 30000), (2, 10, 20000)]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "my [1].csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_ratings(path, **options)

    return read


SAME = {
    "clean": CLEAN,
    "no header": BARE,
    "tabs": BARE.replace(",", "\t"),
    "pipes": BARE.replace(",", "|"),
    "double colons": BARE.replace(",", "::"),
    "aligned with spaces": "  1   10  4.5\n  1   20    3\n  2   10    2 \n",
    "decimal commas": BARE.replace(",", ";").replace(".", ","),
    "decimal commas and spaces": BARE.replace(",", " ").replace(".", ","),
    "padding": CLEAN.replace(",", " , "),
    "quotes": '"user", "item", "rating"\n"1", "10", "4,5"\n"","",""\n"1","20","3"\n2,10,2\n',
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "blank rows": "\n\n" + CLEAN.replace("\n", "\n,,\n  \n\n"),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "title": "Ratings, as exported\nYear,2024\n\n" + CLEAN,
    "title and no header": "My ratings\n" + BARE,
    "remark": "# user, then item\n" + BARE,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "Markdown": "|user|item|rating|\n|-|-|-|\n|1|10|4.5|\n|1|20|3|\n|2|10|2|\n",
    "other names and order": "Stars,Product ID,Customer-ID\n4.5,10,1\n3,20,1\n2,10,2\n",
    "index column": ",user,item,rating\n0,1,10,4.5\n1,1,20,3\n2,2,10,2\n",
    "id column": "id,user,item,score\n7,1,10,4.5\n8,1,20,3\n9,2,10,2\n",
    "review text": 'user,item,rating,text\n1,10,4.5,"a,\n""b"""\n1,20,3,12" LP\n2,10,2,\n',
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "ids with a point": "user,item,rating\n1.0,10.00,4.5\n1,2e+01,3\n2.0,10,2\n",
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_saved_forms_read_the_same(read, content):
    loaded = read(content)
    assert loaded.frame.rows() == ROWS
    assert (loaded.report.rows, loaded.report.repeats, loaded.report.skipped) == (3, 0, 0)


REFUSED = [
    ("", "has no data rows"),
    ("user,item,rating\n\n", "has no data rows"),
    (CLEAN + "\n3,10\n", "line 6: expected 3 fields and found 2"),
    (CLEAN + "3,10,1,234\n", "line 5: expected 3 fields and found 4"),
    ("1,10\n" + BARE, "line 1: expected 3 fields and found 2"),
    ("u1,,\nu2,10,4\n", "line 1: the item id is missing"),
    ("1,10,good\n" + BARE, "line 1: the rating 'good' is not a finite number"),
    ("ann,dune,n/a\nbob,up,4\n", "line 1: the rating 'n/a'"),
    (CLEAN + "Total,,9.5\n", "line 5: this is a total"),
    (CLEAN + "(3 rows)\n", "line 5: expected 3 fields and found 1"),
    (CLEAN + CLEAN, "line 5: the header appears again"),
    (CLEAN + '3,"10,4\n', "line 5: .* never closed"),
    ('user,item,rating,text\n1,10,4,"a\n\nb"\n\n1,20,x,c\n', "line 6: the rating 'x'"),
    ("0,1,2\n" + BARE, "line 1: .* --header or --no-header"),
    ("0,7,10,4\n1,7,20,3\n2,8,10,2\n", "row numbers.*--user-column"),
    ("7,10,4,5\n7,20,3,0\n8,10,2,5\n", "column 4 does not look like times"),
    ("57,7,10,4,881250949\n12,8,10,2,881250950\n", "column 4 does not look like times"),
    ("7,2024-01-31 18:30,10\n", "found no item column"),
    ("u1,i1,good\nu2,i2,4\n", "line 1: the rating 'good'"),
    (CLEAN + "Total,3,9.5\n", "line 5: this is a total"),
    ("kunde,artikel,note\n" + BARE, "no user column.*'kunde', 'artikel', 'note'.*--user-column"),
    ("user,artikel,rating\n" + BARE, "no item column.*'artikel'.*--item-column"),
    ("user,item,mark\n" + BARE, "whether 'mark' holds ratings.*--value-column.*--values events"),
    ("order_id,kunde,item\n1,7,10\n2,8,10\n", "whether 'kunde' is the user.*--user-column none"),
    ('user,item,rating\n"17,850",1,4\n12,1,4\n', "'17,850' look like numbers with thousands"),
    (CLEAN + "3,9.78031E+12,4\n", "line 5: the item id .* was rounded by a spreadsheet"),
    ("user,sku,name\n1,,tea\n2,,pot\n", "'sku' is empty.*--item-column"),
    ("1,tea,pot\n2,tea,mug\n", "column 3 holds words.*--layout"),
    ("user,artist,track,rating\n1,2,3,4\n", "'artist' or 'track'.*--item-column"),
    ("user,item,price,mark\n1,2,3,4\n", "--value-column"),
    ("user,Dune,Up,Heat\n1,2,3,4\n", "--item-column"),
    ('[{"user": 1, "item": 10, "rating": 4}]\n', "a JSON array"),
    (b"PK\x03\x04rest", "not a zip file"),
    (b"\xd0\xcf\x11\xe0rest", "old or locked workbook"),
    (b"PAR1 and no more", "cannot read"),
    (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot read"),
    (CLEAN.encode() + b"3,caf\xe9,4\n", "not UTF-8 text.*0xe9.*--encoding"),
    (CLEAN.encode("utf-16"), "not UTF-8 text.*--encoding"),
    (CLEAN.encode("utf-16-le"), "line 1: .*--encoding"),
]


@pytest.mark.parametrize(("content", "cause"), REFUSED)
def test_refusals_name_the_file_and_cause(read, content, cause):
    with pytest.raises(InputError, match=cause) as error:
        read(content)
    assert "my [1].csv" in str(error.value)


@pytest.mark.parametrize(
    "content", ["1,10\n2,10\n", "1,10,881250949\n", "user,item,price\n1,2,3\n"]
)
def test_rows_without_a_rating_are_events_unless_ratings_are_asked_for(read, content):
    assert read(content).values == "events"
    with pytest.raises(InputError, match=r"no rating column.*values=events or values=plays"):
        read(content, values="ratings")


def test_oversized_input_is_refused(read):
    with pytest.raises(InputError, match=r"line 5: over 1,048,576 characters"):
        read(CLEAN + "x" * 3 * 2**20)
    with pytest.raises(InputError, match="more than 2000 columns"):
        read("1," * 5000)


def test_the_report_says_how_it_was_read(read):
    assert read("Export\nuserId;movieId;rating\n1;007;4\n").report.read_as == (
        "semicolon-separated text, with a header, starting at line 2; user = 'userId', "
        "item = 'movieId', value = 'rating'; item ids are text, such as '007'; values = ratings"
    )


def test_options_override_guesses(read):
    content = "was~wer~wie\n10~1~4.5\n20~1~3\n10~2~2\n".encode("utf-16")
    options = {"delimiter": "~", "encoding": "utf-16"}
    assert (
        read(content, user_column="WER", item_column="1", value_column=3, **options).frame.rows()
        == ROWS
    )
    assert read("0,1,2\n" + BARE, header=True).frame.rows() == ROWS
    assert read("0,1,2\n" + BARE, header=False).frame.rows() == [(0, 1, 20000), *ROWS]
    assert read(BARE.replace(",", "\t"), delimiter=r"\t").frame.rows() == ROWS


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"user_column": "who"}, "no column 'who'.*'user', 'item', 'rating'"),
        ({"user_column": 4}, "no column 4"),
        ({"user_column": 1, "item_column": "user"}, "two roles"),
        ({"encoding": "klingon"}, "not a known encoding"),
        ({"encoding": "utf-16"}, "--encoding"),
        ({"delimiter": ""}, "--delimiter"),
        ({"values": "stars"}, "Use one of ratings, plays, events"),
    ],
)
def test_bad_options(read, options, cause):
    with pytest.raises(InputError, match=cause):
        read(CLEAN, **options)


def test_a_first_row_of_words_needs_evidence(read):
    assert read("ann,dune\nann,up\n", values="events").report.rows == 2
    assert read("wer,was\nu1,i1\n", user_column=1, item_column=2, values="events").report.rows == 1
    with pytest.raises(InputError, match="--header or --no-header"):
        read("ann,dune\nbob,up\n", values="events")


def test_blocks_do_not_show(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_LENGTH", 60)
    rows = "".join(f'{user},10,4,"one\ntwo, three"\n\n' for user in range(20))
    content = f"user,item,rating,text\n{rows}"
    frame = read(content + "007,10,4,\n").frame
    assert frame["user"].to_list() == sorted(["007", *map(str, range(20))])
    with pytest.raises(InputError, match="line 62: the rating 'x'"):
        read(content + "1,10,x,\n")


@pytest.mark.parametrize("form", ["text", "gzip", "Parquet"])
def test_standard_input_and_parquet(read, monkeypatch, form):
    parquet = io.BytesIO()
    pl.read_csv(CLEAN.encode()).write_parquet(parquet)
    data = {"text": CLEAN.encode(), "gzip": SAME["gzip"], "Parquet": parquet.getvalue()}[form]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert read_ratings("-").frame.rows() == read(data).frame.rows() == ROWS
    assert not sys.stdin.closed


def test_netflix_file_and_folder(read, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_LENGTH", 8)
    parts = ["10:\n2,2,2005-09-06\n1,4.5,2005-05-13\n", "20:\n1,3,2004-01-01\n"]
    folder = tmp_path / "training_set"
    folder.mkdir()
    for number, part in enumerate(parts):
        (folder / f"mv_{number}.txt").write_text(part)
    for loaded in (read("".join(parts)), read_ratings(folder)):
        assert loaded.frame.drop("time").rows() == ROWS
        assert loaded.frame["time"][1] == 1072915200 * 10**6
    (folder / "mv_2.txt").write_text("30:\n1,x,2004-01-01\n")
    with pytest.raises(InputError, match=r"mv_2\.txt, line 2: the rating 'x'"):
        read_ratings(folder)


def test_paths_that_hold_no_ratings(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*gone\.csv: No such file"):
        read_ratings(tmp_path / "gone.csv")
    with pytest.raises(InputError, match="name one file"):
        read_ratings(tmp_path)
