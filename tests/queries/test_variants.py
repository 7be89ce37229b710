"""The variants of a product are learned as one, and a list holds one of them."""

import random
from pathlib import Path

import pytest

from openslopeone.named_lists import KINDS
from tests.support.databases import as_rows, ids
from tests.support.generated import DAY, START, event, journeys, orders
from tests.support.ways import agreed, shown, warm

FILES = Path(__file__).parent / "files"
TEES = {"TEE-S", "TEE-M", "TEE-L", "TEE-XL"}


@pytest.fixture
def oso(db):
    oso = db.open()
    oso.import_ratings(FILES / "variant-orders.csv")
    oso.import_items(FILES / "variant-products.csv")
    oso.build()
    return oso


def tees(listed):
    return [item for item in ids(listed) if item.startswith("TEE")]


def test_a_list_holds_one_size_and_none_that_the_person_has(db, oso):
    (first,) = tees(agreed(db, oso, "item", "CAP"))
    assert first in TEES
    assert not tees(agreed(db, oso, "user", 1))
    for page in ("TEE-L", "TEE"):
        assert ids(agreed(db, oso, "item", page))[0] == "CAP"
        assert not tees(agreed(db, oso, "item", page))
    assert not tees(agreed(db, oso, "basket", ["MUG", "TEE-XL"]))
    assert not tees(oso.get_recommended_items_by_id("CAP", user_id=1))
    assert not tees(oso.get_recommended_items_by_ratings(["TEE-M"]))
    assert not tees(oso.get_trending_items(exclude=["TEE-M"]))
    assert tees(agreed(db, oso, "again", 1)) == ["TEE-S"]
    oso.dismiss(999, "TEE-XL")
    assert not tees(agreed(db, oso, "user", 999))


def test_the_size_that_is_shown_is_in_stock_and_passes_the_filters(db, oso):
    for size in TEES - {"TEE-L", "TEE-M"}:
        oso.set_item(size, available=False)
    oso.set_item("TEE", price=20)
    oso.set_item("TEE-L", price=30)
    assert tees(agreed(db, oso, "item", "CAP", price=(25, None))) == ["TEE-L"]
    assert tees(agreed(db, oso, "item", "CAP", price=(10, 25))) == ["TEE-M"]
    assert tees(agreed(db, oso, "item", "CAP", only=["TEE-L", "TEE-S"])) == ["TEE-L"]
    assert ids(oso.rank(None, ["TEE-M", "TEE-S", "TEE-L"])) == ["TEE-L", "TEE-M"]
    oso.set_item("TEE", hidden=True)
    assert not tees(agreed(db, oso, "item", "CAP"))


def test_a_category_includes_those_below_it(db, oso):
    oso.set_item("MUG", categories=["Clothing Care", "Clothin"])
    found = ids(agreed(db, oso, "trending", None, category="Clothing"))
    assert {item[:3] for item in found} == {"TEE", "CAP", "BEL"}
    assert ids(agreed(db, oso, "trending", None, category="Clothing > Hats")) == ["CAP"]


def test_a_pinned_size_is_the_one_shown(db, oso):
    lists = {
        kind: {"kind": kind, "pin": "TEE-XL", "max_per": "family: 1"} for kind in ("item", "basket")
    }
    db.open(lists=lists).migrate()
    for size in ("TEE-L", "TEE-M"):
        oso.set_pair("MUG", size, "pin")
        assert ids(agreed(db, oso, "item", "MUG"))[0] == size
        oso.set_pair("MUG", size, None)
        # The second time round, the server has the procedures compiled.
        assert tees(shown(db, oso, "item", item_id="CAP", user_id=999)) == ["TEE-XL"]
        assert tees(shown(db, oso, "basket", item_ids=["CAP"])) == ["TEE-XL"]


def test_a_parent_is_not_offered_to_buy_again(db, oso):
    oso.record(1, "TEE")
    assert tees(agreed(db, oso, "again", 1)) == ["TEE-S"]


def test_a_boost_on_one_size_lifts_the_product(db, oso):
    plain = {row.item_id: row.score for row in oso.get_trending_items()}
    oso.set_item("TEE-XL", boost=0.5)
    (row,) = (row for row in agreed(db, oso, "trending", None) if row.item_id in TEES)
    assert row.score == pytest.approx(plain[row.item_id] / 2)


def test_a_refresh_adds_a_new_size_to_its_product(db, oso):
    oso.set_item("TEE-XS", parent="TEE")
    for size in TEES:
        oso.set_item(size, available=False)
    oso.refresh()
    (row,) = (row for row in agreed(db, oso, "item", "CAP") if row.item_id.startswith("TEE"))
    assert (row.item_id, row.title) == ("TEE-XS", "Plain tee")


@pytest.mark.parametrize("values", ["events", "ratings"])
def test_items_split_into_sizes_give_the_same_products(db, sqlite_db, values):
    """The parents are text, which no integer id can be."""
    chance, rows = random.Random(0), journeys(1, users=200)

    def log(name):
        if values == "ratings":
            return [(user, name(item), stars, at) for user, item, stars, at in rows]
        kinds = {1: "dislike", 2: "view", 3: "cart"}
        return [event(u, name(i), kinds.get(stars, "purchase"), at) for u, i, stars, at in rows]

    whole = sqlite_db.open(sqlite_db.url + "2")
    whole.import_ratings(log(lambda item: item))
    whole.build()
    oso = db.open()
    oso.import_ratings(log(lambda item: 10 * item + chance.randrange(3)))
    oso.import_items([{"id": 10 * i + n, "parent": f"p{i}"} for i in range(40) for n in range(3)])
    oso.build()
    for user in (0, 1, 2):
        listed = agreed(db, oso, "user", user, limit=8)
        products = [(row.item_id // 10, row.score, row.source, None) for row in listed]
        assert products == as_rows(whole.get_recommended_items_by_user(user, 8))
        assert oso.explain(user, listed[0].item_id).score == pytest.approx(listed[0].score)
    by_product, by_size = (each.evaluate(methods=["neighbors"]) for each in (whole, oso))
    assert by_size.methods[0].ndcg == pytest.approx(by_product.methods[0].ndcg)


def test_a_size_bought_long_ago_keeps_the_others_out(db):
    oso = db.open()
    oso.import_ratings(orders(0))
    oso.import_items([{"id": size, "parent": "drink"} for size in ("tea", "odd1")])
    oso.build()
    views = [event(500, "pot", "view", START + DAY + second) for second in range(200)]
    oso.import_ratings([event(500, "odd1", "purchase", START), *views])
    assert "cup" in ids(listed := agreed(db, oso, "user", 500, limit=4))
    assert not {"tea", "odd1"} & set(ids(listed))


def test_a_linked_table_names_the_parents(db):
    db.sql("CREATE TABLE goods (id INT PRIMARY KEY, of_id INT, tags VARCHAR(50), stock INT)")
    db.sql(
        "INSERT INTO goods VALUES (1, 0, 'A > B', 0), (2, 1, NULL, 0), (3, 1, NULL, 5), "
        "(4, 1, NULL, 5), (5, 0, 'AB', 1), (6, NULL, 'x, A>C', 1)"
    )
    linked = {"parent_column": "of_id", "category_column": "tags", "available_column": "stock"}
    oso = db.built("1: 2 5; 2: 2 6; 3: 4 5; 4: 2", items_table="goods", **linked)
    assert ids(agreed(db, oso, "item", 5)) == [4, 6]
    assert ids(agreed(db, oso, "trending", None, category="A")) == [4, 6]
    assert as_rows(warm(oso).get_recommended_items_by_id(3)) == as_rows(agreed(db, oso, "item", 1))


def test_a_procedure_that_knows_no_variants_refuses_them(server_db):
    server_db.built("1: 1 2; 2: 1 3")
    server_db.sql("INSERT INTO oso_variants VALUES (9, 1, 1)")
    with pytest.raises(Exception, match="out of date"):
        server_db.sql("CALL oso_trending(5)")


@pytest.mark.parametrize("kind", KINDS)
def test_every_rule_at_once_stays_within_sqlites_depth(sqlite_db, kind):
    db = sqlite_db
    db.sql("CREATE TABLE goods (id TEXT, of_id TEXT, tags TEXT, cost REAL, since TEXT, stock INT)")
    db.sql("CREATE TABLE lines (who INT, sku TEXT, kind TEXT, device TEXT, at TEXT, quantity INT)")
    for item in ("a1", "a2", "b1", "c1", "d1"):
        db.sql(f"INSERT INTO goods VALUES ('{item}', '{item[0]}', 'x > y', 5, '2999-01-01', 1)")
        db.sql(f"INSERT INTO lines VALUES (1, '{item}', 'purchase', 'v', '2024-01-01', 1)")
    columns = {"user": "who", "item": "sku", "kind": "kind", "visitor": "device", "time": "at"}
    columns |= {"quantity": "quantity", "parent": "of_id", "category": "tags", "price": "cost"}
    columns |= {"added": "since", "available": "stock", "brand": "tags", "title": "id"}
    rules = {"category": "x, z", "price": "1, 9", "max_age": "1d", "only": "a, b1, c1", "pin": "c1"}
    rules |= {"max_per": "brand: 5, category: 5, family: 1", "where": "cost > :least", "kind": kind}
    settings = {f"{role}_column": name for role, name in columns.items()}
    oso = db.open(table="lines", items_table="goods", lists={"all": rules}, **settings)
    oso.migrate()
    oso.import_ratings([event(2, "a1", "view", START + second) for second in range(200)])
    oso.build()
    request = {"user_id": 2, "visitor": "w", "item_id": "d1", "item_ids": ["d1"]}
    assert ids(shown(db, oso, "all", **request, params={"least": 1}))[0] == "c1"
