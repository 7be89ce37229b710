"""A program that installs Oscar in the database at a URL, and fills it through Oscar's models."""

import sys
from datetime import UTC
from decimal import Decimal
from urllib.parse import unquote, urlsplit

import django
import oscar
import pymysql
from django.conf import settings
from django.core.management import call_command
from django.db import transaction
from django.db.models.signals import post_save
from oscar import defaults
from oscar.core.loading import get_model

from tests.platforms.orders import AWKWARD, DAY, ORDERS, PRICE, PRODUCTS, SHELVES, shelf_of


def install(url):
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": unquote(url.path[1:])}
    if url.scheme != "sqlite":
        pymysql.install_as_MySQLdb()
        database |= {"ENGINE": "django.db.backends.mysql", "HOST": url.hostname, "PORT": url.port}
        database |= {"USER": unquote(url.username), "PASSWORD": unquote(url.password or "")}
    settings.configure(
        **{name: value for name, value in vars(defaults).items() if name.isupper()},
        DATABASES={"default": database},
        INSTALLED_APPS=oscar.INSTALLED_APPS,
        HAYSTACK_CONNECTIONS={
            "default": {"ENGINE": "haystack.backends.simple_backend.SimpleEngine"}
        },
        SECRET_KEY="for a test",
        SITE_ID=1,
        TIME_ZONE="Europe/Paris",
    )
    django.setup()
    # Tables straight from the models, as replaying the migrations takes many times as long.
    settings.MIGRATION_MODULES = {app.label: None for app in django.apps.apps.get_app_configs()}
    call_command("migrate", run_syncdb=True, skip_checks=True, verbosity=0)
    # MySQL refuses the UPDATE (1093) by which Oscar hides the children of a private category.
    category = get_model("catalogue", "Category")
    post_save.disconnect(sender=category, dispatch_uid="set_ancestors_are_public")


def create(name, /, **fields):
    return get_model(*name.split(".")).objects.create(**fields)


def create_all(name, rows):
    model = get_model(*name.split("."))
    model.objects.bulk_create(model(**row) for row in rows)


def add_generated(goods, partner):
    """In bulk, as a checkout for each order would take too long."""
    from oscar.apps.catalogue.categories import create_from_breadcrumbs

    shelves = [create_from_breadcrumbs(f"Shelf {shelf}") for shelf in SHELVES]
    product = {"product_class": goods, "slug": "product"}
    create_all(
        "catalogue.Product", (product | {"id": n, "title": f"Product {n}"} for n in PRODUCTS)
    )
    filed = ({"product_id": n, "category": shelves[shelf_of(n)]} for n in PRODUCTS)
    create_all("catalogue.ProductCategory", filed)
    stock = {"partner": partner, "price": PRICE, "num_in_stock": 3}
    create_all(
        "partner.StockRecord", (stock | {"product_id": n, "partner_sku": n} for n in PRODUCTS)
    )
    customers = {order.customer for order in ORDERS} - {None}
    create_all("auth.User", ({"id": number, "username": number} for number in customers))
    totals = {"total_incl_tax": 3 * PRICE, "total_excl_tax": 3 * PRICE}
    create_all(
        "order.Order",
        (
            totals | {"id": n, "number": n, "user_id": user, "date_placed": at.replace(tzinfo=UTC)}
            for n, user, at, _ in ORDERS
        ),
    )
    prices = {
        f"line_price_{when}{tax}_tax": PRICE
        for when in ("", "before_discounts_")
        for tax in ("incl", "excl")
    }
    lines = ({"order_id": order.id, "product_id": n} for order in ORDERS for n in order.products)
    create_all("order.Line", (prices | {"num_allocated": 0} | line for line in lines))


def add_awkward(goods, partner):
    """Orders are placed and refunded by Oscar's own code."""
    from oscar.apps.catalogue.categories import create_from_breadcrumbs
    from oscar.apps.order.processing import EventHandler
    from oscar.apps.partner.strategy import Default
    from oscar.test.factories import create_order

    products, customer = {}, create("auth.User", id=AWKWARD, username="awkward")

    def stock(number, quantity, price=PRICE, suffix=""):
        row = {"partner": partner, "partner_sku": f"{number}{suffix}", "price": price}
        create("partner.StockRecord", product_id=number, num_in_stock=quantity, **row)

    def product(number, title, paths=(), quantity=20, price=PRICE, images=(), **fields):
        usual = {"structure": "child"} if "parent_id" in fields else {"product_class": goods}
        products[number] = create("catalogue.Product", id=number, title=title, **usual | fields)
        products[number].categories.set(map(create_from_breadcrumbs, paths))
        if quantity is not None:
            stock(number, quantity, price)
        for place, name in reversed(list(enumerate(images))):
            row = {"original": f"images/{name}.jpg", "display_order": place}
            create("catalogue.ProductImage", product_id=number, **row)

    def order(quantities, **fields):
        basket = create("basket.Basket")
        basket.strategy = Default()
        for number, quantity in quantities.items():
            basket.add_product(products[number], quantity)
        placed = create_order(
            basket=basket, user=customer, date_placed=DAY.replace(tzinfo=UTC), **fields
        )
        return placed, {line.product_id: line for line in placed.lines.all()}

    downloads = create("catalogue.ProductClass", name="Downloads", track_stock=False)
    clothes = create("catalogue.ProductClass", name="Clothes")
    product(1, "Cap ☂", ["Clothing > Hats > Wool", "Sale"], price=Decimal("9.50"))
    product(2, "A download", quantity=0, product_class=downloads)
    product(3, "Sold out", quantity=0)
    product(4, "Not public", is_public=False)
    product(5, "Without a stock record", quantity=None)
    product(6, "Without a price", price=None)
    product(7, "All allocated to an order", quantity=1)
    product(8, "Sold out at the first partner", quantity=0)
    stock(8, 5, suffix="b")
    parent = {"structure": "parent", "quantity": None}
    product(10, "Hoodie", ["Clothing"], images=["hoodie", "back"], product_class=clothes, **parent)
    product(11, "Blue hoodie", price=25, images=["blue"], parent_id=10)
    product(12, "", quantity=1, price=30, parent_id=10)
    product(13, "Not public", parent_id=10, is_public=False)
    product(20, "Parent that is not public", is_public=False, **parent)
    product(21, "Its child", parent_id=20)
    brand = {"name": "Brand", "code": "brand"}
    as_text = create("catalogue.ProductAttribute", product_class=goods, **brand)
    as_text.save_value(products[1], "Acme")
    group = create("catalogue.AttributeOptionGroup", name="Brands")
    brand |= {"type": "option", "option_group": group}
    as_option = create("catalogue.ProductAttribute", product_class=clothes, **brand)
    option = create("catalogue.AttributeOption", group=group, option="Knit & Co")
    as_option.save_value(products[10], option)

    first, lines = order({1: 3, 11: 2, 12: 1})
    paid, refunded = (create("order.PaymentEventType", name=name) for name in ("Paid", "Refunded"))
    pay = EventHandler().create_payment_event
    pay(first, paid, first.total_incl_tax, [lines[1], lines[11], lines[12]], [3, 2, 1])
    pay(first, refunded, Decimal("9.50"), [lines[1]], [1])
    pay(first, refunded, Decimal("39.50"), [lines[1], lines[12]], [1, 1])
    _, lines = order({2: 1, 7: 1}, status="Being processed")
    lines[7].status = "Cancelled"
    lines[7].save()
    order({3: 1}, status="Cancelled")

    for each in products.values():  # the view must agree with Oscar's default strategy
        offer = Default().fetch_for_product(type(each).objects.get(pk=each.pk))
        is_public = each.is_public and (not each.parent or each.parent.is_public)
        if is_public and offer.availability.is_available_to_buy and offer.price.exists:
            print(each.pk)


if __name__ == "__main__":
    install(urlsplit(sys.argv[1]))
    with transaction.atomic():
        shared = (
            create("catalogue.ProductClass", name="Goods"),
            create("partner.Partner", name="Us"),
        )
        add_awkward(*shared)
        add_generated(*shared)
