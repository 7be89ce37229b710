"""Catalogues give only the columns that they have."""

import polars as pl
import pytest

from openslopeone.errors import InputError
from openslopeone.importing.cells import StoredIds
from openslopeone.importing.read_items import read_items


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8", **options):
        path = tmp_path / "items.dat"
        path.write_text(content, encoding=encoding)
        return read_items(path, encoding=encoding, **options).frame.to_dict(as_series=False)

    return read


@pytest.mark.parametrize(
    "content",
    [
        'movieId,title,genres\n1,"Café, Le: 2",Drama|War\n2,1984,(no genres listed)\n',
        "1::Café, Le: 2::Drama|War\n2::1984::|\n",
        "Category;Name;ID\nDrama | War|Drama;Café, Le: 2;1\n|;Old;2\n;1984;2\n",
    ],
)
def test_titles_and_categories(read, content):
    assert read(content, "latin-1") == {
        "item": [1, 2],
        "title": ["Café, Le: 2", "1984"],
        "categories": [["Drama", "War"], []],
    }


@pytest.mark.parametrize("delimiter", ["\t", ","])
def test_stray_quotes_stay_in_titles(read, delimiter):
    titles = ['"Odd Bob" Smith', 'The 12" Band', "Plain", 'The "Q"']
    rows = [f"{item},{title},http://example.org/{item}" for item, title in enumerate(titles)]
    content = "\n".join(["id,name,url", *rows]).replace(",", delimiter)
    assert read(content) == {"item": [0, 1, 2, 3], "title": titles}


def test_dates_years_and_flags_are_not_categories(read):
    expected = {"item": [1, 2], "title": ["Red, Green", "Blue"]}
    assert (
        read("1|Red, Green|01-Jan-1995||http://a|0|1\n2|Blue|4-Feb-1971||http://b|1|0\n")
        == expected
    )
    with pytest.raises(InputError, match="--title-column"):
        read("1,2003,Red\n2,1997,Blue\n")


def test_a_file_of_flags_has_no_titles(read):
    assert read("id,hidden\n007,Yes\n8,0\n9,\n") == {
        "item": ["007", "8", "9"],
        "hidden": [True, False, None],
    }
    with pytest.raises(InputError, match="--hidden-column"):
        read("7,true\n8,false\n")
    assert read("7,true\n", hidden_column=2) == {"item": [7], "hidden": [True]}


def test_in_memory_items():
    rows = [(2, "1984", ["Drama", "War, Cold"], True), (1, "Up")]
    expected = [(1, "Up", None, None), (2, "1984", ["Drama", "War, Cold"], True)]
    frame = read_items(rows).frame
    assert frame.rows() == read_items(frame).frame.rows() == expected
    assert frame.schema["categories"] == pl.List(pl.String)
    assert read_items([{"id": 1, "hidden": True}], items=StoredIds("text")).frame.rows() == [
        ("1", True)
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (",Up,,", "the item id is missing"),
        ("x,Up,,", "the item id 'x' .* integer ids"),
        (f"2,{'x' * 1001},,", "the title .* over 1000 characters"),
        (f"2,Up,a|{'x' * 256},", "a category .* over 255 characters"),
        ("2,Up,,maybe", "the cell 'maybe' for `hidden` is not yes"),
        ("2,Red, Green,Drama,no", "expected 4 fields and found 5"),
        ("Total,,,", "this is a total"),
    ],
)
def test_bad_items(read, line, cause):
    content = f"id,title,genres,hidden\n1,Heat,,\n{line}\n"
    with pytest.raises(InputError, match=f"line 3: {cause}"):
        read(content, items=StoredIds("integer"))
    assert read(content, items=StoredIds("integer"), skip_bad_rows=True)["item"] == [1]
