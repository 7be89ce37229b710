"""The examples on a page of the manual, and a generated shop to run them on."""

import csv
import doctest
import json
import re
import shutil
import subprocess
import tomllib
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path

import pytest
import sqlalchemy as sa

from tests.support.commands import cli
from tests.support.databases import new_database
from tests.support.generated import ODDS, SETS, orders
from tests.support.servers import connect

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
README = "../README.md"
PAGES = [README, *sorted(path.name for path in DOCS.glob("*.md"))]
PRINTED_URL = "mysql+pymysql://app@db/shop"
PRODUCTS = dict(enumerate([*(name for each in SETS for name in each), *ODDS], 101))
CATEGORIES = dict(zip(PRODUCTS, 3 * ["Kitchen"] + 3 * ["Desk, Gifts"] + 3 * ["Bath"], strict=False))
POSTAGE = 900
TABLES = [
    "orders (id INT PRIMARY KEY, customer_id INT, status VARCHAR(9), placed_at DATETIME, "
    "KEY (customer_id))",
    "order_lines (id SERIAL PRIMARY KEY, order_id INT, product_id INT, quantity INT, refunded INT, "
    "KEY (order_id))",
    "products (id INT PRIMARY KEY, name VARCHAR(99), categories TEXT, price INT, stock INT, "
    "image_url TEXT)",
]


def examples(page):
    """Each fenced block as (heading, language, text)."""
    found, heading = [], None
    pattern = r"^#+ ([^\n]*)|^ *(```+|~~~+)([^\n]*)\n(.*?)^ *\2"
    for title, fence, language, text in re.findall(pattern, (DOCS / page).read_text(), re.S | re.M):
        heading = title or heading
        if fence:
            found.append((heading, language, text))
    return found


def follows(page, *kinds):
    """Make a test of a function of a reader and a database. It fails if it misses an example."""

    def decorate(function):
        @pytest.mark.parametrize("db", kinds or ["sqlite"], indirect=True)
        def test(db):
            reader = Reader(page, db)
            function(reader, db)
            assert reader.unread == []

        test.page = page
        return test

    return decorate


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"no {program}: install it")


class Reader:
    """Follows a page as its reader would, in the current folder.

    Attributes:
        ours: What stands in for each address and name that the page makes up.
        names: The variables of the page's Python.
        script: The PHP that has run so far, which the next example continues.
        printed: The output of each command, by its line.
    """

    def __init__(self, page, db):
        self.db, self.text, self.examples = db, (DOCS / page).read_text(), examples(page)
        self.unread, self.ours = list(self.examples), {PRINTED_URL: db.url}
        self.names, self.script, self.printed, self.variables = {}, "", {}, {}

    def follow(self, *headings):
        """Run the examples under these headings, or all of them. Return what the last one gave."""
        assert set(headings) <= {heading for heading, _, _ in self.examples}
        for heading, language, _ in list(self.unread):
            if heading in headings or not headings:
                result = getattr(self, language)(self.take(heading, language))
        return result

    def take(self, heading, language):
        """The next such example, for a test that runs it in its own way."""
        example = next(each for each in self.unread if each[:2] == (heading, language))
        self.unread.remove(example)
        text = example[2]
        for printed, ours in self.ours.items():
            text = text.replace(printed, ours)
        return text

    def start_afresh(self):
        """Move to an empty SQLite database, with no settings."""
        self.db = self.db.cleanup.enter_context(new_database("sqlite", None, Path.cwd()))
        self.ours[PRINTED_URL] = self.db.url
        self.ini("")

    def sql(self, text):
        return [self.db.sql(statement) for statement in text.split(";")[:-1]][-1]

    def ini(self, text):
        address = "" if "[database]" in text else f"[database]\nurl = {self.db.url}\n"
        Path("config.ini").write_text(address + text)

    def python(self, text):
        exec(text, self.names)
        if "oso" in self.names:
            self.db.cleanup.callback(self.names["oso"].close)

    def pycon(self, text):
        test = doctest.DocTestParser().get_doctest(text, {}, "the page", None, 0)
        results = doctest.DocTestRunner().run(test, clear_globs=False)
        test.globs["oso"].close()
        assert results.attempted
        assert not results.failed

    def php(self, text):
        """Return what the script prints. Its variables join `names`."""
        self.script += text.removeprefix("<?php")
        saving = "file_put_contents('names.json', json_encode(get_defined_vars()));"
        Path("page.php").write_text(f"<?php\n{self.script}\n{saving}")
        command = [shutil.which("php"), "-d", "display_errors=stderr", "page.php"]
        ran = subprocess.run(command, env=self.variables, text=True, capture_output=True)
        assert (ran.returncode, ran.stderr) == (0, "")
        self.names |= json.loads(Path("names.json").read_text())
        return ran.stdout

    def let_php_in(self, rights):
        """Give the page's PHP an account with these rights, and return its URL."""
        url = sa.make_url(self.db.account(rights))
        self.ours["host=db;dbname=shop"] = f"host={url.host};port={url.port};dbname={url.database}"
        self.ours["'app'"], self.variables["DB_PASSWORD"] = f"'{url.username}'", url.password
        return url

    def sh(self, text):
        for line in text.splitlines():
            for command in line.split(" #")[0].strip().split(" && "):
                self.printed[command] = self._command(command.removeprefix(".venv/bin/").split())
        return self.printed[command]

    def _command(self, words):
        match words:
            case [*command, ">", file]:
                Path(file).write_text(self._command(command))
            case ["openslopeone", *arguments]:
                return cli(" ".join(arguments), env=self.variables).stdout
            case ["export", setting]:
                self.variables.update([setting.split("=", 1)])
            case ["mysql", "shop", "<", file]:
                with connect(self.db.url) as connection:
                    for statement in Path(file).read_text().split(";\n")[:-1]:
                        connection.execute(sa.text(statement))
            case _:
                check_without_running(words)
        return None


def check_without_running(words):
    """These commands need the network or large data sets, or would run the suite inside itself."""
    match words:
        case ["python3", "-m", "venv", ".venv"]:
            pass
        case ["pip", "install", wanted]:
            project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
            assert wanted in [f'".[{extra}]"' for extra in project["optional-dependencies"]]
        case ["tests/run" | ".ci/run" as script, *arguments]:
            assert shutil.which(ROOT / script)
            assert all((ROOT / each).exists() for each in arguments if "/" in each)
        case ["python", "-m", module, *arguments] if module.startswith("benchmarks."):
            given = ["." if each == "DIR" else each.strip("[]") for each in arguments]
            import_module(module).main.make_context(module, given)
        case _:
            pytest.fail(f"No test can run this: {' '.join(words)}")


def order_lines():
    """Generated rows of (order, customer, product, time). Every order has postage."""
    number, lines = {name: item for item, name in PRODUCTS.items()}, {}
    for line in orders(1, baskets=240):
        at = datetime.fromtimestamp(line["time"], UTC).replace(tzinfo=None)
        customer = None if line["user"] == 7 else line["user"]  # the page's customer starts afresh
        for item in (number[line["item"]], POSTAGE):
            lines[line["basket"], customer, item, at] = None
    return [*lines, (800, 7, 103, at), (800, 7, POSTAGE, at)]


def built_shop(db):
    """An engine with those orders in our own tables."""
    names = ("basket", "user", "item", "time")
    return db.built([dict(zip(names, line, strict=True)) for line in order_lines()])


def add_orders(db, lines, status="paid"):
    rows = [dict(zip(("id", "user", "item", "at"), line, strict=True)) for line in lines]
    heads = [row | {"status": status} for row in {row["id"]: row for row in rows}.values()]
    db.sql("INSERT INTO orders VALUES (:id, :user, :status, :at)", heads)
    db.sql("INSERT INTO order_lines VALUES (NULL, :id, :item, 1, 0)", rows)


def fill_shop(db):
    """The tables that docs/shop.md starts from."""
    for table in TABLES:
        db.sql(f"CREATE TABLE {table}")
    add_orders(db, order_lines())
    db.sql(
        "INSERT INTO products VALUES (:id, :name, :categories, :id % 4 * 10, 5, NULL)",
        [
            {"id": item, "name": name, "categories": CATEGORIES.get(item)}
            for item, name in (PRODUCTS | {POSTAGE: "postage"}).items()
        ],
    )


def linked_shop(db):
    """An engine for the shop as docs/shop.md sets it up."""
    fill_shop(db)
    Reader("shop.md", db).follow("Describe your tables", "Build")
    return db.open()


def write_csv(name, header, rows):
    Path(name).parent.mkdir(exist_ok=True)
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows([header.split(), *rows])


def write_shop_files(orders_file, products_file):
    write_csv(orders_file, "order_id customer_id product_id order_date", order_lines())
    products = [
        (item, name, CATEGORIES.get(item), item % 4 * 10) for item, name in PRODUCTS.items()
    ]
    write_csv(products_file, "id name categories price", products)
