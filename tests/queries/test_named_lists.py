"""Named lists, prices, ages, caps and pins: the same from Python and from a procedure."""

import json
import logging
import time
from collections import Counter
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
import sqlalchemy as sa

from openslopeone import ConfigError, InputError
from openslopeone.model.learn.similar_items import find_families
from tests.support.commands import cli
from tests.support.databases import as_rows, ids
from tests.support.generated import DAY, event, journeys
from tests.support.ways import agreed, exported, shown

LOG = [event(user, item, "purchase", at) for user, item, _, at in journeys(1, users=120)]
COLOURS, THINGS = ("red", "blue", "green", "pink"), ("clock", "lamp", "mug", "bag", "pen")
GOODS = [
    {
        "id": item,
        "title": f"{COLOURS[item % 4]} {THINGS[item // 4 % 5]} {'large' if item < 20 else 'small'}"
        if item < 40
        else f"thing{item}",
        "categories": f"c{item % 5}" + "|sale" * (item % 3 == 0),
        "price": item + 0.5,
        "brand": "Rare" if item == 299 else ("Acme", "Zo\u00eb|s")[item % 2],
        "country": ("DE", "FR")[item % 4 > 1],
    }
    for item in range(300)
]
CONFIG = """
[list.page]
kind = item        ; for the product page
limit = 4
price = 10, 35
max_per = brand: 3, category: 2
where = {country} = :country AND 'a:b' <> '%'
pin = 31, 12

[list.home]
kind = user
limit = 6
offset = 1
category = c1, c2
exclude = 6

[list.cart]
kind = basket
max_per = brand: 1

[list.again]
kind = again
"""


@pytest.fixture(params=["ours", "linked"])
def oso(request, db):
    config = "[ratings]\nvalues = events\n" + CONFIG.format(country="image")
    if request.param == "linked":
        db.sql(
            "CREATE TABLE goods (id INT PRIMARY KEY, title VARCHAR(40), categories VARCHAR(40), "
            "price DECIMAL(8,2), brand VARCHAR(20), country CHAR(2))"
        )
        db.sql(f"INSERT INTO goods VALUES ({', '.join(f':{name}' for name in GOODS[0])})", GOODS)
        config = config.replace("image", "country") + "[items]\ntable = goods\n"
        config += "title_column = title\ncategory_column = categories\n"
        config += "price_column = price\nbrand_column = brand\n"
    Path("shop.ini").write_text(config)
    db.open(config="shop.ini").migrate()
    oso = db.open()
    oso.import_ratings(LOG)
    if request.param == "ours":
        oso.import_items(GOODS, image_column="country")
    oso.build()
    return oso


def capped(listed, most, groups_of):
    """The plain rule: go down the list, and skip an item that would overfill a group."""
    used, kept = Counter(), []
    for item in listed:
        if all(used[group] < most for group in groups_of(GOODS[item])):
            used.update(groups_of(GOODS[item]))
            kept.append(item)
    return kept


def test_options_apply_before_the_limit(db, oso):
    whole = ids(oso.get_recommended_items_by_id(5, 300))
    in_band = [item for item in whole if 30 <= item <= 44]
    assert ids(agreed(db, oso, "item", 5, 12, price=(30.5, 44.5))) == in_band[:12]
    by_brand = capped(whole, 2, lambda item: [item["brand"]])
    assert by_brand[-1] == 299
    assert ids(agreed(db, oso, "item", 5, 9, max_per={"brand": 2})) == by_brand
    by_category = capped(whole, 2, lambda item: item["categories"].split("|"))
    assert ids(agreed(db, oso, "item", 5, 8, max_per="category: 2")) == by_category[:8]
    paged = oso.get_recommended_items_by_id(5, 3, offset=2, max_per={"category": 2})
    assert ids(paged) == by_category[2:5]
    families = dict(db.sql("SELECT item_id, family FROM oso_trends"))
    by_family = capped(whole, 1, lambda item: {families[item["id"]]} - {None})
    assert (
        ids(agreed(db, oso, "item", 5, 15, max_per={"family": 1})) == by_family[:15] != whole[:15]
    )


def test_named_lists_are_the_same_from_a_procedure(db, oso):
    page = shown(db, oso, "page", item_id=5, params={"country": "FR"})
    assert (page[0].item_id, page[0].source, len(page)) == (31, "pinned", 4)
    assert all(10 <= item < 35 and item % 4 > 1 for item in ids(page))
    assert shown(db, oso, "page", item_id=5, params={"country": "' OR 1 = 1 OR '"}) == []
    assert shown(db, oso, "page", item_id=5, params={"country": None}) == []
    oso.record(None, 12, visitor="v\u00e9")
    oso.record(500, page[1].item_id)
    for country, gone in (("DE", 12), ("FR", page[1].item_id)):
        request = {"item_id": 5, "params": {"country": country}, "limit": 3}
        assert gone in ids(shown(db, oso, "page", **request))
        assert gone not in ids(shown(db, oso, "page", **request, user_id=500, visitor="v\u00e9"))

    plain = oso.get_recommended_items_by_user(3, 6, offset=1, category=["c1", "c2"], exclude=[6])
    assert shown(db, oso, "home", user_id=3) == plain
    left_out = {"item_id": plain[0].item_id, "item_ids": [plain[1].item_id], "exclude": [7]}
    assert not {*ids(plain[:2]), 7} & {*ids(shown(db, oso, "home", user_id=3, **left_out))}
    assert len(shown(db, oso, "home")) == 6
    assert shown(db, oso, "home", limit=0) == []
    assert ids(shown(db, oso, "cart", item_ids=[5, 6], user_id=3))[2:] == [299]
    assert shown(db, oso, "again", user_id=3) == oso.get_items_to_buy_again(3)

    assert exported(oso, 3, list="home", users=[3]) == as_rows(plain)
    line = f"--db {db.url} show page --item 5 --param country=DE --format json"
    from_python = oso.show("page", item_id=5, params={"country": "DE"})
    assert [row["item_id"] for row in json.loads(cli(line).stdout)] == ids(from_python)


def test_pairs_are_pinned_or_kept_apart(db):
    oso = db.built(LOG)
    first, second, *_ = ids(agreed(db, oso, "item", 5))
    for other in (30, 29, 28, 30):
        oso.set_pair(5, other, "pin")
    oso.set_pair(first, 5, "never")
    oso.set_item(29, available=False)
    assert ids(agreed(db, oso, "item", 5, 3)) == [30, 28, second]
    cart = agreed(db, oso, "basket", [28, 5])
    assert (cart[0].item_id, cart[0].source) == (30, "pinned")
    assert not {first, 28} & set(ids(cart))
    assert 5 not in ids(agreed(db, oso, "item", first, 40))
    assert agreed(db, oso, "item", 30)[0].source == "neighbors"
    cli(f"--db {db.url} set-pair 5 {first} none")
    oso.set_pair(5, 30, None)
    assert ids(agreed(db, oso, "item", 5, 3)) == [28, first, second]
    for wrong in ((5, 5, "pin"), (5, 6, "always")):
        with pytest.raises(InputError):
            oso.set_pair(*wrong)


def test_an_item_with_no_date_is_as_old_as_its_first_event(db):
    now = time.time()
    oso = db.built([*LOG, *(event(1, item, "purchase", now - 3 * DAY) for item in (5, 77, 78))])
    oso.set_item(6, added_at=now - DAY)
    oso.set_item(78, added_at="2020-01-31")
    assert set(ids(agreed(db, oso, "trending", None, max_age=timedelta(days=4)))) == {6, 77}
    assert ids(agreed(db, oso, "user", 500, max_age="36h")) == [6]
    db.sql("CREATE TABLE goods (id INT PRIMARY KEY, since DATETIME)")
    db.sql("INSERT INTO goods VALUES (7, '2999-01-01 10:00:00'), (8, '2020-01-01'), (77, NULL)")
    db.open(items_table="goods", added_column="since").migrate()
    assert set(ids(agreed(db, oso, "trending", None, max_age="1w"))) == {7, 77}


def test_families_are_look_alikes():
    titles = ["Alarm clock, red", "ALARM CLOCK ivory large", "Alarm clock blue", "Alarm bell"]
    titles += ["Red Regency teacup", "Green Regency teacup", "Set of pens", "Set of 3 cake tins"]
    titles += [
        "Set of blue mugs",
        "The Big Lebowski",
        "The Big Sleep now",
        "The Big Blue Sea",
        None,
    ]
    found = find_families(pl.Series(titles)).to_list()
    assert found == [0, 0, 0, None, 4, 4, *[None] * 7]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("kind = related", "Unknown kind"),
        ("limt = 4", "Unknown setting 'limt'"),
        ("limit = many", "whole number"),
        ("max_per = colour: 1", "brand, category, family"),
        ("price = 25, 10", "lowest and the highest"),
        ("max_age = 30", "such as 30d"),
        ("pin = 1, tea", "not a 64-bit integer"),
        ("where = contry = :country", "contry"),
        ("where = price > 1) OR (1 = 1", "refuses its `where`"),
    ],
)
def test_migrate_names_the_line_at_fault(db, line, cause):
    other = "limit = 3" if line.startswith("kind") else "kind = item"
    Path("shop.ini").write_text(f"[list.good]\nkind = user\n\n[list.bad]\n{other}\n{line}\n")
    with pytest.raises(ConfigError, match=rf"shop.ini, line 6: \[list.bad\]: .*{cause}"):
        db.open(config="shop.ini", item_ids="integer").migrate()


def test_a_list_stays_recorded_until_it_is_removed(db, caplog):
    oso = db.built(LOG, lists={"top": {"kind": "trending", "limit": 2}})
    assert len(shown(db, oso, "top")) == 2
    with caplog.at_level(logging.INFO):
        db.open(lists={"other": {"kind": "user"}}).migrate()
    assert "Still recorded: [list.top]" in caplog.text
    db.open(lists={"top": {"kind": "trending", "limit": 3}}).migrate()
    assert len(shown(db, oso, "top")) == 3
    for limit in (3, 4):
        Path("shop.ini").write_text(f"[list.top]\nlimit = {limit}\nkind = trending\n")
        assert ("migrate" in cli(f"--db {db.url} --config shop.ini show top").stderr) == (
            limit == 4
        )
    db.open(lists={"top": {"kind": "none"}}).migrate()
    with pytest.raises(InputError, match="recorded are: other"):
        oso.show("top")
    if db.kind != "sqlite":
        with pytest.raises(sa.exc.DBAPIError, match="does not exist"):
            db.sql("CALL oso_show_top('{}')")


def test_a_bad_request_is_refused_in_both(server_db):
    page = {"kind": "item", "where": "price < :most"}
    oso, good = server_db.built(LOG, lists={"page": page}), {"item_id": 5, "params": {"most": 9}}
    for change, cause in [
        ({"item_id": None}, "item_id"),
        ({"user_id": "7; DROP"}, "integer"),
        ({"limit": -1}, "whole number"),
        ({"exclude": 5}, "exclude"),
        ({"params": {}}, "most"),
        ({"params": {"most": 9, "least": 1}}, "most"),
        ({"params": {"most": [9]}}, "most"),
    ]:
        with pytest.raises(InputError, match=cause):
            oso.show("page", **good | change)
        with pytest.raises(sa.exc.DBAPIError, match=f"1644.*{cause}"):
            server_db.sql("CALL oso_show_page(:it)", {"it": json.dumps(good | change)})
    for request in (None, "", "[5]", '{"item": 5}'):
        with pytest.raises(sa.exc.DBAPIError, match="The request"):
            server_db.sql("CALL oso_show_page(:it)", {"it": request})
