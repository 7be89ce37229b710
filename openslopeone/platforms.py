"""Points the engine at a shop platform's own tables, through the views in sql/platforms/."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from string import Template

import sqlalchemy as sa

from openslopeone.config import Settings
from openslopeone.database.connection import retry_ddl_until_unlocked, transaction
from openslopeone.database.dialects import dialect_of
from openslopeone.database.driver import (
    error_text,
    names_missing_table_or_column,
    run,
    run_verbatim,
    shipped_folder,
)
from openslopeone.errors import ConfigError
from openslopeone.schema.linked import quote
from openslopeone.schema.runs import locked
from openslopeone.schema.store import Store

ORDERS, PRODUCTS = "oso_shop_orders", "oso_shop_products"
# "none" unsets what an earlier link to another table recorded.
SETTINGS = {
    "values": "events",
    "table": ORDERS,
    "user_column": "user_id",
    "item_column": "item_id",
    "time_column": "ordered_at",
    "basket_column": "order_id",
    "quantity_column": "quantity",
    "amount_column": "amount",
    "value_column": "none",
    "kind_column": "none",  # every row is a purchase, with its refunds taken off
    "visitor_column": "none",
    "guest_id": "0",
    "items_table": PRODUCTS,
    "id_column": "item_id",
    "title_column": "title",
    "category_column": "categories",
    "available_column": "available",
    "image_column": "image",
    "parent_column": "parent_id",
    "price_column": "price",
    "brand_column": "brand",
    "added_column": "added_at",
}
PREFIX = re.compile(r"([\w-]{1,64}\.)?\w{0,40}", re.ASCII)
VIEW = re.compile(r"^CREATE [^\n]* VIEW (?P<name>\w+) AS$(?P<select>.*?);$", re.M | re.S)


def _check_order_storage(connection: sa.Connection, prefix: str) -> None:
    """The newer tables may exist, and be empty or stale, while the orders are kept as posts."""
    is_enabled = run(
        connection,
        f"SELECT option_value = 'yes' FROM {quote(*f'{prefix}options'.split('.'))} "
        "WHERE option_name = 'woocommerce_custom_orders_table_enabled'",
    )
    if not is_enabled.scalar():
        raise ConfigError(
            "This shop keeps its orders as WordPress posts, where no index finds a customer's. "
            "Choose High-performance order storage under WooCommerce > Settings > Advanced > "
            "Features, and link again."
        )


@dataclass(frozen=True)
class Platform:
    """A kind of shop.

    Attributes:
        title: What its makers call it.
        usual_prefix: What its tables' names start with, unless the shop chose otherwise.
        telltale: A table by which to recognise it, without the prefix.
        runs_on_sqlite: Whether it and its views do.
        check: Raises a ConfigError if the shop, given its prefix, cannot be linked as it is set up.
    """

    title: str
    usual_prefix: str
    telltale: str
    runs_on_sqlite: bool = False
    check: Callable[[sa.Connection, str], None] | None = None


PLATFORMS = {
    "woocommerce": Platform(
        "WooCommerce", "wp_", "woocommerce_order_items", check=_check_order_storage
    ),
    "magento": Platform("Magento", "", "sales_order_item"),
    "prestashop": Platform("PrestaShop", "ps_", "order_detail"),
    "oscar": Platform("Django Oscar", "", "order_line", runs_on_sqlite=True),
}


def views_sql(name: str, prefix: str | None = None) -> str:
    """The platform's file, with the prefix filled in. None stands for the usual one."""
    quoted = _checked_prefix(name, prefix).replace(".", "`.`")
    return Template(_template(name)).substitute(prefix=quoted)


def link(store: Store, name: str, prefix: str | None = None) -> None:
    """Create or replace the views, and migrate to read them. Safe to repeat."""
    from openslopeone.installing import migrate

    platform, prefix = PLATFORMS[name], _checked_prefix(name, prefix)
    views = list(VIEW.finditer(views_sql(name, prefix)))
    timeout = store.settings.lock_timeout
    _check_settings(store.settings)
    with locked(store.database, timeout, uses_polars=False) as connection:
        if connection.dialect.name == "sqlite" and not platform.runs_on_sqlite:
            raise ConfigError(
                f"{platform.title} keeps its tables in MySQL or MariaDB, but the database is "
                f"{store.database.name}. Name the shop's with --db, or in config.ini."
            )
        _check_tables(connection, name, prefix)
        for view in views:  # both first, so that a failure leaves an earlier link whole
            _check_columns(connection, name, view["select"])
        for view in views:
            retry_ddl_until_unlocked(connection, partial(_replace, connection, view), timeout)
    migrate(store.overridden(**SETTINGS))


def _template(name: str) -> str:
    return (shipped_folder("sql") / "platforms" / f"{name}.sql").read_text(encoding="utf-8")


def _checked_prefix(name: str, prefix: str | None) -> str:
    if prefix is None:
        return PLATFORMS[name].usual_prefix
    if not PREFIX.fullmatch(prefix):
        raise ConfigError(
            "A prefix is up to 40 letters, digits and underscores, such as wp_. "
            "For tables in another database, put its name in front, as in shop.wp_."
        )
    return prefix


def _check_settings(settings: Settings) -> None:
    """Every later command would refuse to run with these, or would undo the link."""
    found = [
        f"{name}={given}"
        for name, needed in SETTINGS.items()
        if (given := getattr(settings, name)) and given.lower() != needed
    ]
    if found:
        raise ConfigError(
            f"The settings say {', '.join(found)}, which does not fit the shop's views. Remove "
            "that from config.ini or the OPENSLOPEONE_* variables: the link records its own."
        )


def _check_tables(connection: sa.Connection, name: str, prefix: str) -> None:
    platform = PLATFORMS[name]
    schema, _, start = prefix.rpartition(".")
    missing = [
        table
        for table in sorted(set(re.findall(r"\$\{prefix\}(\w+)", _template(name))))
        if not dialect_of(connection).columns(connection, start + table, schema or None)
    ]
    if platform.telltale in missing:
        others = [
            f"--prefix '{table.removesuffix(platform.telltale)}'"
            for table in sa.inspect(connection).get_table_names()
            if table.endswith(platform.telltale)
        ]
        raise ConfigError(
            f"Found no {platform.title} shop: the table {prefix}{platform.telltale} does not "
            "exist, or this account may not read it. "
            + (f"Try {' or '.join(others)}." if others else "Check the database and --prefix.")
        )
    if platform.check and "options" not in missing:
        platform.check(connection, prefix)
    if missing:
        raise ConfigError(
            f"These tables of {platform.title} do not exist, or this account may not read them: "
            f"{', '.join(prefix + table for table in missing)}."
        )


def _check_columns(connection: sa.Connection, name: str, select: str) -> None:
    try:
        run_verbatim(connection, f"{select} LIMIT 0").close()
    except sa.exc.DBAPIError as error:
        if not names_missing_table_or_column(error):
            raise
        raise ConfigError(
            f"This version or edition of {PLATFORMS[name].title} has other columns than the views "
            f"read: {error_text(error)}. Adapt the SQL that `link {name} --print` gives."
        ) from None


def _replace(connection: sa.Connection, view: re.Match[str]) -> None:
    if connection.dialect.name != "sqlite":
        run_verbatim(connection, view[0])
        return
    with transaction(connection):  # it has no CREATE OR REPLACE
        run_verbatim(connection, f"DROP VIEW IF EXISTS {view['name']}")
        run_verbatim(connection, view[0])
