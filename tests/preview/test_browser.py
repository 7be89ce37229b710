"""The pages in a real Chromium."""

import io
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from openslopeone import BuildError, OpenSlopeOne, preview
from tests.preview.shops import MARKUP, TOKEN, USER, awkward_shop, run_copied, started
from tests.support import generated, reference
from tests.support.web_server import served

WIDTH, THUMB = 360, 44


@pytest.fixture
def page():
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=["--disable-gpu"])
        yield browser.new_page(viewport={"width": WIDTH, "height": 700})
        browser.close()


def address_of(db, oso):
    client = db.cleanup.enter_context(served(preview.create_app(oso, TOKEN)))
    return f"{client.base_url}/?token={TOKEN}"


def enter(page, control):
    with page.expect_navigation():
        control.press("Enter")
    assert page.evaluate("document.documentElement.scrollWidth") == WIDTH


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    enter(page, page.get_by_role("searchbox"))


def test_a_visit_by_keyboard_on_a_phone(sqlite_db, page):
    awkward_shop(sqlite_db)
    complaints, images = [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("dialog", lambda dialog: complaints.append(dialog.message))

    def send_image(route):
        images.append(route.request.all_headers())
        route.fulfill(
            content_type="image/svg+xml", body='<svg xmlns="http://www.w3.org/2000/svg"/>'
        )

    page.route("https://images.example/**", send_image)
    with started("--db", sqlite_db.url, "preview") as address:
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}", address)
        page.goto(address)
        search(page, USER)
        enter(page, page.locator(".people a"))
        assert page.locator("h1").inner_text() == f"User {USER}"
        search(page, "eclair")
        facts = page.locator(".card .facts").bounding_box()
        with page.expect_navigation():
            page.mouse.click(facts["x"] + 5, facts["y"] + 5)  # the whole card is a link
        assert page.locator("h1").inner_text() == f"Éclair {MARKUP}"

        calls = page.locator(".calls").first
        assert "oso.get_recommended" in calls.locator("pre:visible").inner_text()
        calls.get_by_label("Python").press("ArrowLeft")
        assert calls.locator("pre:visible").inner_text().startswith("curl")

        enter(page, page.get_by_role("link", name="Try in a cart"))
        for name in ("Try it", "Lists", "Results", "Browse", "Overview"):
            enter(page, page.get_by_role("link", name=name, exact=True))
            for target in page.locator("nav a, button, .button, label, .choices a, .remove").all():
                assert min(map(target.bounding_box().get, ("width", "height"))) >= THUMB, name
    assert complaints == []
    assert images
    assert not any("referer" in headers for headers in images)


def test_a_pick_keeps_the_place_the_focus_the_search_and_the_other_picks(sqlite_db, page):
    oso = sqlite_db.built(generated.orders(1))
    oso.import_items((item, f"The {item}") for items in generated.SETS for item in items)
    page.goto(address_of(sqlite_db, oso).replace("/?", "/try?"))

    def picks():
        return [each.locator("bdi").all_inner_texts() for each in page.locator(".picks ul").all()]

    def listed(part):
        return page.locator(f"#get_recommended_items_by_{part} .name").all_inner_texts()

    def pick(control):
        place = control.evaluate("control => new URL(control.href).searchParams.get('at')")
        enter(page, control)
        focus = page.locator(":focus")
        assert f"at={place}" in focus.get_attribute("href")
        assert 0 <= focus.bounding_box()["y"] < 700

    search(page, "tea")
    pick(page.get_by_label("Like: The tea", exact=True).first)
    pick(page.get_by_label("Cart: The tea"))
    assert (picks(), page.get_by_role("searchbox").input_value()) == (
        [["The tea"], [], ["The tea"]],
        "tea",
    )
    first = listed("basket")[0]
    assert first in listed("ratings")
    pick(page.locator("#get_recommended_items_by_basket").get_by_label(f"Dislike: {first}"))
    assert page.evaluate("scrollY") > 0
    assert first not in listed("basket") + listed("ratings")
    search(page, "pen")
    pick(page.get_by_label("Cart: The pen").first)
    assert {"The ink", "The pad"} & set(listed("basket")) & set(listed("ratings"))
    enter(page, page.locator(".face").first)
    enter(page, page.get_by_role("link", name="Try it"))
    assert picks() == [["The tea"], [first], ["The tea", "The pen"]]


def test_a_missing_image_shows_its_tile_and_a_transparent_one_shows_no_letters(sqlite_db, page):
    oso = awkward_shop(sqlite_db)
    clear = io.BytesIO()
    Image.new("RGBA", (8, 8)).save(clear, "png")
    address = address_of(sqlite_db, oso).replace("/?", "/item?id=a/b c&")

    def colours(**answer):
        page.route("https://images.example/**", lambda route: route.fulfill(**answer))
        page.goto(address, wait_until="networkidle")
        shot = Image.open(io.BytesIO(page.locator(".subject .picture").screenshot()))
        return shot.convert("RGB").crop((10, 10, 86, 86))

    assert colours(body=clear.getvalue(), content_type="image/png").getcolors()[0][0] == 76 * 76
    missing = colours(status=404)
    sqlite_db.sql("UPDATE oso_items SET image = NULL")
    assert missing == colours(status=404)


class Notes:
    """Follows the notes on the overview as their reader would."""

    def __init__(self, page, db, oso):
        self.page, self.oso, self.address, self.seen = page, oso, address_of(db, oso), set()

    def topics(self):
        self.page.goto(self.address)
        topics = [n.get_attribute("data-topic") for n in self.page.locator(".notes li").all()]
        assert topics == [note.topic for note in self.oso.status().notes]
        return topics

    def mend(self, topic, by_hand=lambda: None, *, linked=""):
        """Follow the note's link, do what its words say, and run its command."""
        assert topic in self.topics()
        note = self.page.locator(f'[data-topic="{topic}"]')
        commands = note.locator("pre").all_inner_texts()
        address = self.page.url.split("/?")[0] + note.get_by_role("link").get_attribute("href")
        self.page.goto("about:blank")
        assert self.page.goto(address).ok
        assert linked in self.page.locator("main").inner_text()
        by_hand()
        for command in commands:
            run_copied(command)
        assert topic not in self.topics()

    def verdict(self):
        self.page.goto(self.address)
        return self.page.locator("h1").inner_text()


@pytest.mark.parametrize("db", ["mariadb"], indirect=True)
def test_each_note_on_a_shop_goes_once_it_is_followed(db, page, monkeypatch):
    Path("my shop").mkdir()
    config = Path("my shop/shop.ini")
    config.write_text(f"[database]\nurl = {db.url}\n[list.top]\nkind = trending\n")
    db.open(values="events", item_ids="text").migrate()
    oso = db.cleanup.enter_context(OpenSlopeOne(config=config))
    monkeypatch.chdir("/")
    notes, lines = Notes(page, db, oso), generated.orders(1)
    lines += [each | {"item": "-post age"} for each in lines[::3]]
    lines += [  # people who buy a set piece by piece, so that there is something to predict
        generated.event(100 + user, item, "purchase", generated.START + (user + step) * 86400)
        for user in range(150, 400)
        for step, item in enumerate(generated.SETS[user % 3])
    ]
    notes.mend("settings")
    notes.mend("no model", lambda: oso.import_ratings(lines))
    assert notes.verdict() == "Not fit to launch"
    notes.mend("old data", lambda: oso.record(1, "tea", "peek") or oso.record(1, "tea"))
    notes.mend("charge", linked="Item -post age")
    names = [*generated.ODDS, *(item for items in generated.SETS for item in items)]
    notes.mend("untitled", lambda: oso.import_items((n, n) for n in names), linked="Item odd1")
    assert (notes.topics(), notes.verdict()) == ([], "Fit to launch")

    db.sql("UPDATE oso_items SET available = 0")
    assert notes.verdict() == "Not fit to launch"
    notes.mend("nothing listed", lambda: oso.set_item("tea", available=True), linked="Unavailable")
    notes.mend("unavailable", lambda: db.sql("UPDATE oso_items SET available = 1"), linked="odd1")

    with monkeypatch.context() as patch, suppress(BuildError):
        patch.setattr("openslopeone.building.planning.PROCESS_BYTES", 2**40)
        db.open(memory="1GB").build()
    oso.refresh()
    notes.mend("failed build", linked="Build failed")
    weighing = f"[ratings]\nkinds = peek:0\n{oso._store.config.read_text()}"
    notes.mend("unknown kinds", lambda: oso._store.config.write_text(weighing))
    db.sql(f"UPDATE oso_scoring SET learned_at = {time.time() - 3 * 86400}")
    notes.mend("old model")
    db.sql("DROP PROCEDURE oso_trending")
    notes.mend("procedures")
    assert notes.topics() == []


def test_the_notes_on_a_linked_table_go_once_they_are_followed(server_db, page):
    db = server_db
    db.sql("CREATE TABLE sold (user_id INT, item_id INT, at INT, id INT PRIMARY KEY)")
    db.sql(f"INSERT INTO sold VALUES (1, 1, {generated.START}, 1)")
    db.sql("CREATE VIEW orders AS SELECT * FROM sold")
    oso = db.open(table="orders", values="events", time_column="at")
    oso.migrate()
    oso.record(1, 2, "view")  # which must not hide that the orders have stopped
    oso.build()
    notes = Notes(page, db, oso)
    notes.mend("old data", lambda: db.sql(f"INSERT INTO sold VALUES (2, 1, {int(time.time())}, 2)"))
    db.sql("DROP TABLE sold")
    assert notes.verdict() == "Not fit to launch"
    again = "CREATE TABLE sold (user_id INT, item_id INT, at INT, id INT PRIMARY KEY)"
    notes.mend("unreadable", lambda: db.sql(again))


def test_each_note_on_star_ratings_goes_once_it_is_followed(sqlite_db, page):
    db, rows = sqlite_db, reference.generated(1)
    oso = db.open()
    oso.migrate()
    oso.build(force=True)
    notes = Notes(page, db, oso)
    assert notes.verdict() == "Not fit to launch"
    notes.mend("empty model", lambda: oso.import_ratings([*rows, (1, 999, 1e6)]))
    notes.mend("strays", lambda: oso.unrate(1, 999))
    db.sql("DELETE FROM oso_user_ratings")
    with pytest.raises(BuildError):
        oso.refresh()
    notes.mend("failed refresh", lambda: oso.import_ratings(rows), linked="Refresh failed")
    assert notes.verdict() == "Not yet shown fit to launch"
