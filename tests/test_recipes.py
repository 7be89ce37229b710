"""The recipes for Django, Alembic and async code, run as they are printed."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.support.databases import ids
from tests.support.manual import built_shop, fill_shop, follows
from tests.support.servers import SERVERS, connect

MODELS = """
from django.db import models

class Product(models.Model):
    class Meta:
        db_table = "products"
"""
# In a process of its own, because Django's settings and PyMySQL's alias are global.
SITE = """
import json, sys
from contextlib import suppress

import django, pymysql
from django.conf import settings

pymysql.install_as_MySQLdb()
settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.mysql", **json.loads(sys.argv[1])}},
    INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth", "shop"],
)
django.setup()

from django.contrib.auth.models import AnonymousUser, User
from shop.recommendations import *

tea, guest, customer = Product(pk=101), AnonymousUser(), User(pk=7)
shown = [related_products(tea, user) for user in (guest, customer)]
with transaction.atomic():
    record_order(User(pk=500), 9001, {104: 2, 105: 1})
    record_order(guest, 9002, {107: 1})
with suppress(ZeroDivisionError), transaction.atomic():
    record_order(User(pk=501), 9003, {104: 1})
    1 / 0
with connection.cursor() as cursor:
    cursor.execute("DELETE FROM oso_model")
shown.append(related_products(tea, guest))
print(json.dumps([[product.pk for product in products] for products in shown]))
"""


@follows("recipes.md", *SERVERS)
def test_the_recipes(reader, db):
    fill_shop(db)
    oso = built_shop(db)
    check_async_code(reader, oso)
    check_alembic(reader, db)
    check_django(reader, db, oso)


def check_django(reader, db, oso):
    url = sa.make_url(db.account("ALL"))
    expected = [ids(oso.get_recommended_items_by_id(101, 4, user)) for user in (None, 7)]
    Path("shop").mkdir()
    Path("shop/models.py").write_text(MODELS)
    recipe = [reader.take("Django", "python") for _ in range(2)]
    Path("shop/recommendations.py").write_text("".join(recipe))
    names = ("HOST", "PORT", "USER", "PASSWORD", "NAME")
    address = url.host, url.port, url.username, url.password, url.database
    command = [sys.executable, "-c", SITE, json.dumps(dict(zip(names, address, strict=True)))]
    ran = subprocess.run(command, capture_output=True, text=True)

    assert ran.returncode == 0, ran.stderr
    assert expected[0] != expected[1]
    assert json.loads(ran.stdout) == [*expected, []]
    assert "No recommendations" in ran.stderr
    recorded = "SELECT user_id, item_id, quantity FROM oso_events WHERE basket > 9000 ORDER BY id"
    assert db.sql(recorded) == [(500, 104, 2), (500, 105, 1), (None, 107, 1)]


def check_alembic(reader, db):
    options = {}
    with connect(db.url) as connection:
        reader.names["connection"] = connection
        reader.names["context"] = SimpleNamespace(configure=options.update)
        reader.follow("SQLAlchemy and Alembic")
        context = MigrationContext.configure(options.pop("connection"), opts=options)
        changes = compare_metadata(context, sa.MetaData())
    dropped = {table.name for change, table in changes if change == "remove_table"}
    assert dropped == {"orders", "order_lines", "products"}


def check_async_code(reader, oso):
    reader.ini("")
    reader.follow("Async code")
    assert asyncio.run(reader.names["home_page"](7)) == {
        "for_you": oso.get_recommended_items_by_user(7, 4),
        "again": oso.get_items_to_buy_again(7, 4),
    }
    assert asyncio.run(reader.names["mailing"]([7, 8])) == {
        user: oso.get_recommended_items_by_user(user, 4) for user in (7, 8)
    }
