"""The exports that are read with no options. Each is one entry of `VENDORS`."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl
from polars import coalesce, col, lit, when

from openslopeone.importing.cells import as_flag

ITEM, PARENT = col("item"), col("parent")


@dataclass(frozen=True)
class Vendor:
    """How one program writes its export. Case and punctuation are ignored in a column's name.

    Attributes:
        marks: The columns by which it is recognised, between semicolons. "A|B" is the first found.
        roles: Which column is what, as "role = name". Usual names fill in the roles that are
            missing, unless the name is empty. "Name *" takes all that begin so, as role_0 and on.
            Where the item is blank, the role `id` stands in.
        lines: A row's line items, if it has several, as a list of records whose fields are roles.
        derived: Roles that are worked out, in this order. Of an item's rows, the top `rank` wins.
        left_out: The rows that are not stored, by reason. Nor is an order line with no item.
        dates: The order of day and month where the file does not show it.
        footer: A pattern for the rows below the table.
        in_parts: Whether files beside it, whose names differ only by a number, belong to it.
        refusal: What to export instead, if it cannot be read.
    """

    name: str
    marks: str
    roles: str = ""
    lines: pl.Expr | None = None
    derived: Mapping[str, pl.Expr] = field(default_factory=dict)
    left_out: Mapping[str, pl.Expr] = field(default_factory=dict)
    dates: str | None = None
    footer: str | None = None
    in_parts: bool = False
    refusal: str | None = None

    @cached_property
    def columns(self) -> dict[str, str]:
        return dict(re.findall(r"(\w+) = ?([^;]*)", self.roles))

    @property
    def has_actions(self) -> bool:
        return "user" in self.columns

    def recognises(self, header: Sequence[str]) -> bool:
        return all(_matching(mark, header) for mark in self.marks.split(";"))

    def find(self, header: Sequence[str]) -> dict[str, int]:
        """The column of each role that the header has."""
        found: dict[str, int] = {}
        for role, names in self.columns.items():
            for number, index in enumerate(_matching(names, header)):
                found.setdefault(f"{role}_{number}" if "*" in names else role, index)
        return found

    def derive(self, rows: pl.DataFrame, keep: Container[str]) -> pl.DataFrame:
        """Add the derived roles, apart from those to `keep` as the caller named them."""
        if not self.derived and self.lines is None and "id" not in rows:
            return rows
        absent = [role for role in {"item", *self.columns, *self.derived} if role not in rows]
        text = pl.exclude("place", "line", "time", "added").cast(pl.String)
        rows = rows.with_columns(text, **dict.fromkeys(absent, lit(None, pl.String)))
        if self.lines is not None:
            lines = when(self.lines.list.len() > 0).then(self.lines)
            rows = rows.with_columns(lines=lines).explode("lines")
            for cells in rows["lines"].struct.unnest():
                if cells.name not in keep:
                    own = cells.replace(["", "(not set)"], None)
                    rows = rows.with_columns(coalesce(own, cells.name))
        spare = {"item": coalesce(ITEM, "id")} if "id" in rows else {}
        for role, value in [*spare.items(), *self.derived.items()]:
            rows = rows if role in keep else rows.with_columns(value.alias(role))
        if "parent" in self.derived and "parent" in rows:
            shared = (role for role in ("category", "image", "brand") if role in rows)
            rows = rows.with_columns(coalesce(role, _of_parent(col(role))) for role in shared)
        return rows.drop(role for role in absent if role != "item" and not rows[role].count())


def _matching(names: str, header: Sequence[str]) -> list[int]:
    """The columns that have one of the names, those with the first name first."""
    patterns = re.sub(r"[^\w|*]|_", "", names).casefold().replace("*", ".*").split("|")
    bare = [re.sub(r"[\W_]", "", name).casefold() or "?" for name in header]
    return [i for each in patterns for i, name in enumerate(bare) if re.fullmatch(each, name)]


def _shared(value: pl.Expr, group: str) -> pl.Expr:
    """The first value in each group of rows."""
    return value.drop_nulls().first().over(group)


def _of_parent(value: pl.Expr, key: pl.Expr = ITEM) -> pl.Expr:
    """The value in the row whose `key` is this row's parent. A row with no parent has its own."""
    return value.filter(PARENT.is_null()).drop_nulls().first().over(coalesce(PARENT, key))


def _is(role: str, words: str) -> pl.Expr:
    text = col(role).str.normalize("NFKC")
    return text.str.contains(rf"(?i)^({words})(\.0+)?$").fill_null(False)


def _one_category(role: str) -> pl.Expr:
    """A path of Google's or Shopify's taxonomy, whose commas separate nothing."""
    return when(~_is(role, "uncategorized")).then(col(role).str.replace_all(",", r"\,"))


def _json_lines(text: pl.Expr, **keys: str) -> pl.Expr:
    """A JSON array of objects, given the key of each role."""
    objects = text.str.json_decode(pl.List(pl.Struct(dict.fromkeys(keys.values(), pl.String))))
    return objects.list.eval(pl.element().struct.rename_fields(list(keys)))


def _json_value(role: str, key: str) -> pl.Expr:
    return col(role).str.json_path_match(f"$.{key}").replace(["", "(not set)"], None)


def _packed_lines(cells: pl.Expr, **keys: str) -> pl.Expr:
    """Cells such as name:Tea|sku:TEA-1|quantity:2, given the key of each role."""
    fields = [pl.element().str.extract(rf"(?:^|\|){k}:([^|]+)").alias(r) for r, k in keys.items()]
    return pl.concat_list(cells).list.drop_nulls().list.eval(pl.struct(fields))


def _magento_parents(rows: pl.Series) -> pl.Series:
    """A configurable product lists its variants, as sku=TEE-S,size=S|sku=TEE-M,size=M."""
    listing = rows.struct.unnest().drop_nulls().rows()
    parents = {sku: item for item, text in listing for sku in re.findall(r"\bsku=([^,|]+)", text)}
    return pl.Series([parents.get(item) for item in rows.struct.field("item")], dtype=pl.String)


# A line's name stands in for its SKU, unless it is a tip, or was typed in once among lines that
# mostly have SKUs.
_IS_ONE_OFF = col("title").is_unique() & (2 * ITEM.count() > pl.len())
_IS_CHARGE = _is("title", "tip|gratuity|custom amount")
_SKU_OR_NAME = coalesce(ITEM, when(~_IS_ONE_OFF & ~_IS_CHARGE).then("title"))
_SQUARE_VARIATION = " - " + when(~_is("variation", "regular( price)?")).then("variation")
_SQUARE_NAME = col("title") + _SQUARE_VARIATION.fill_null("")
_WOO_PUBLISHED = "Published|Publié|Publicado|Veröffentlicht|Pubblicato"
_WOO_STOCK = "In stock?|En stock ?|¿Existencias?|¿En inventario?|Vorrätig?|Em estoque?"
_MAGENTO_IMAGES = "/media/catalog/product/"
_WEBTOFFEE_KEYS = {"item": "sku", "id": "product_id", "title": "name", "amount": "total"}
# WooCommerce writes 2 for a private product, and Magento for a disabled one.
_IS_ENABLED = coalesce(as_flag("published"), col("published").is_null()) & ~_is("published", "2")
_WOO_IS_SHOWN = _IS_ENABLED & ~_is("visibility", "hidden|search")
_MAGENTO_IS_SHOWN = _IS_ENABLED & ~_is("visibility", "not visible.*|search|1|3")
_MAGENTO_UNDONE = pl.sum_horizontal(col("undone", "back").cast(float, strict=False))
_MAGENTO_IS_UNDONE = col("quantity").cast(float, strict=False) <= _MAGENTO_UNDONE

UNKNOWN = Vendor("", "")
VENDORS = (
    Vendor(
        "Shopify products",
        "Handle|URL handle; Title",
        "item = Variant SKU|SKU; handle = Handle|URL handle; title = Title; brand = Vendor; "
        "category = Product Category; tags = Tags; type = Type; price = Variant Price|Price; "
        "image = Image Src|Product image URL; own_image = Variant Image|Variant image URL; "
        "published = Published|Published on online store; state = Status; "
        "tracker = Variant Inventory Tracker|Inventory tracker; "
        "stock = Variant Inventory Qty|Inventory quantity|Available|Available (not editable); "
        "policy = Variant Inventory Policy|Continue selling when out of stock",
        derived={  # a product's first row describes all its variants
            "item": when(ITEM.count().over("handle") > 0)
            .then(ITEM.str.strip_prefix("'"))
            .otherwise("handle"),
            "parent": when(ITEM.drop_nulls().n_unique().over("handle") > 1).then("handle"),
            "title": _shared(col("title"), "handle"),
            "brand": _shared(col("brand"), "handle"),
            "category": _shared(coalesce(_one_category("category"), "tags", "type"), "handle"),
            "image": coalesce("own_image", _shared(col("image"), "handle")),
            "published": _shared(as_flag("published") & as_flag("state").fill_null(True), "handle"),
            "is_untracked": col("tracker").is_null() & col("policy").is_not_null(),
            "is_sold": col("is_untracked") | _is("policy", "continue|true") | as_flag("stock"),
            "available": col("is_sold").max().over("item"),
        },
        left_out={"it is a further image, or a variant with no SKU": ITEM.is_null()},
    ),
    Vendor(
        "WooCommerce products",  # in English, French, Spanish, German, Italian or Portuguese
        f"{_WOO_PUBLISHED}; {_WOO_STOCK}|Visibility in catalog|Regular price|Preço promocional",
        f"published = {_WOO_PUBLISHED}; available = {_WOO_STOCK}; id = ID; item =; "
        "sku = SKU|UGS|Artikelnummer|COD; title = Name|Nom|Nombre|Nome; "
        "category = Categories|Catégories|Categorías|Kategorien|Categorie|Categorias; "
        "image = Images|Imágenes|Bilder|Immagine|Imagens; "
        "parent = Parent|Superior|Übergeordnetes Produkt|Genitore|Ascendente; "
        "price = Regular price|Tarif régulier|Precio normal|Regulärer Preis|Prezzo di listino"
        "|Preço; visibility = Visibility in catalog|Visibilité dans le catalogue"
        "|Visibilidad en el catálogo|Sichtbarkeit im Katalog|Visibilità nel catalogo"
        "|Visibilidade no catálogo",
        derived={
            "item": coalesce("sku", "id"),
            "found": coalesce(_of_parent(ITEM, col("sku")), _of_parent(ITEM, "id:" + col("id"))),
            "named": PARENT.str.strip_prefix("id:"),
            "parent": when(PARENT.is_not_null()).then(coalesce("found", "named")),
            "published": _WOO_IS_SHOWN & _of_parent(_WOO_IS_SHOWN).fill_null(True),
        },
    ),
    Vendor(
        "Magento products",  # Magento 1 writes further categories in rows that have no SKU
        "sku; store_view_code|product_online|attribute_set_code|_attribute_set",
        "item = sku; view = store_view_code|_store; title = name; category = categories|_category; "
        "image = base_image|image; brand = manufacturer; attributes = additional_attributes; "
        "added = created_at; published = product_online|status; visibility = visibility; "
        "available = is_in_stock; variants = configurable_variations",
        derived={
            "item": ITEM.forward_fill(),
            "parent": pl.struct("item", "variants").map_batches(_magento_parents, pl.String),
            "category": when(col("category").count() > 0)
            .then(col("category").str.join(","))
            .over("item")
            .str.replace_all(r"(^|,)Default Category/?", "$1")
            .str.replace_many(["\\/", "/"], ["/", " > "]),
            "image": col("image").replace("no_selection", None).str.replace("^/", _MAGENTO_IMAGES),
            "brand": coalesce("brand", col("attributes").str.extract(r'\bmanufacturer="?([^,"]+)')),
            "published": when(PARENT.is_null())
            .then(_MAGENTO_IS_SHOWN)
            .otherwise(_IS_ENABLED & _of_parent(_MAGENTO_IS_SHOWN)),
            "is_translation": col("view").is_not_null() & col("view").is_null().any().over("item"),
        },
        left_out={"it is for one store view only": col("is_translation")},
        dates="month-first",
    ),
    Vendor(
        "PrestaShop products",
        "Active (0/1)|Price (tax excl.)|Final price; Name; Reference|Categories (x,y,z...)",
        "item = Product ID|ID; id = Reference; title = Name; "
        "image = Image URLs (x,y,z...)|Image; added = Product creation date; "
        "price = Price tax included|Price (tax incl.)|Final price|Price tax excluded"
        "|Price (tax excl.)|Price tax excluded or Price tax included; "
        "published = Active (0/1)|Status; visibility = Visibility; stock = Quantity; "
        "for_sale = Available for order 0 No 1 Yes; policy = Out of stock action|Out of stock",
        derived={
            "image": col("image").str.replace(",.*", ""),
            "published": _IS_ENABLED & ~_is("for_sale", "0") & ~_is("visibility", "none|search"),
            "available": _is("policy", "1") | as_flag("stock"),
        },
    ),
    Vendor(
        "Etsy listings",
        "TITLE; CURRENCY_CODE; IMAGE1|MATERIALS",
        "item = LISTING_ID; sku = SKU; title = TITLE; category = TAGS; image = IMAGE1; "
        "available = QUANTITY",
        derived={"item": coalesce(ITEM, when(~col("sku").str.contains(",")).then("sku"), "title")},
    ),
    Vendor(
        "eBay listings",  # a listing's first row has the stock of all its variations
        "Item number; Title; Available quantity",
        "available = Available quantity; price = Current price; category = eBay category 1 name",
        derived={"category": _one_category("category"), "rank": -pl.int_range(pl.len())},
    ),
    Vendor(
        "Square item library",
        "Token; Item Name; Variation Name",
        "item = SKU; title = Item Name; variation = Variation Name; archived = Archived; "
        "category = Categories|Category|Reporting Category; sellable = Sellable; "
        "visibility = Square Online Item Visibility; stock = Current Quantity *",
        derived={
            "item": coalesce(ITEM, _SQUARE_NAME),
            "parent": when(pl.len().over("title") > 1).then("title"),
            "title": _SQUARE_NAME,
            "category": col("category").str.replace_all(r" \([A-Z0-9]{24}\)", ""),
            "published": ~(_is("archived", "y") | _is("sellable", "n"))
            & (_is("visibility", "visible") | ~_is("visibility", "visible").any()),
            "available": pl.max_horizontal(col("^stock.*$").cast(pl.Float64, strict=False)) > 0,
        },
    ),
    Vendor(
        "a Google Merchant feed",
        "id; title; availability; image_link|link",
        "item = id; image = image_link; category = product_type; taxon = google_product_category",
        derived={"category": coalesce("category", _one_category("taxon"))},
    ),
    Vendor("Amazon products", "parent_asin; title", "item = parent_asin; image ="),
    Vendor(
        "RetailRocket properties",
        "itemid; property; value",
        "property = property; value = value; rank = timestamp",
        derived={
            "category": when(_is("property", "categoryid")).then("value"),
            "available": when(_is("property", "available")).then("value"),
            "rank": col("rank").cast(pl.Float64, strict=False),
        },
        left_out={"a property that is not stored": ~_is("property", "categoryid|available")},
        in_parts=True,
    ),
    Vendor(
        "Online Retail",
        "StockCode; UnitPrice|Price; CustomerID",
        "title = Description; price = UnitPrice|Price; buyer = CustomerID",
        derived={"rank": pl.len().over("item", "title")},
        left_out={  # its description is a remark, such as "damaged"
            "a correction of stock": (col("price").cast(pl.Float64, strict=False) <= 0)
            & col("buyer").is_null()
        },
    ),
    Vendor(
        "Shopify orders",
        "Name; Lineitem quantity",
        "user = Email; item = Lineitem sku; basket = Name; quantity = Lineitem quantity; "
        "time = Created at; status = Financial Status; cancelled = Cancelled at|Canceled at; "
        "title = Lineitem name; price = Lineitem price; brand = Vendor",
        derived={  # an order that is paid on delivery is "pending" until then
            "status": when(col("cancelled").is_not_null())
            .then(lit("cancelled"))
            .otherwise(col("status").str.replace("(?i)^(pending|due)$", "confirmed")),
            "item": _SKU_OR_NAME,
        },
    ),
    Vendor(
        "WooCommerce orders",  # by the plugin Advanced Order Export
        "Order Number|Order ID; Item Cost; Item #|Quantity (- Refund)",
        "user = Customer User ID|Customer ID|Email (Billing); item = SKU; id = Product Id; "
        "basket = Order Number|Order ID; quantity = Quantity (- Refund)|Quantity; "
        "time = Order Date; status = Order Status; title = Item Name|Product Name|Name; "
        "price = Item Cost; category = Category",
        derived={"item": _SKU_OR_NAME},
    ),
    Vendor(
        "WooCommerce orders",  # by WebToffee's plugin, with line items in columns or in rows
        "order_id|order_number; line_item_1|item_product_id",
        "user = customer_id|customer_user|billing_email; basket = order_id|order_number; "
        "time = order_date; status = status; packed = line_item_*; item = item_sku; "
        "id = item_product_id; title = item_name; quantity = item_quantity; amount = item_total",
        lines=_packed_lines(col("^packed.*$"), quantity="quantity", **_WEBTOFFEE_KEYS),
    ),
    Vendor(
        "WooCommerce Analytics orders",
        "Order #; Product(s); Items sold",
        "user = Customer; basket = Order #; products = Product(s); quantity =; amount =",
        lines=col("products")  # each is a quantity, a multiplication sign and a name
        .str.replace_all(r", (-?\d+\xd7)", "\n$1")
        .str.split("\n")
        .list.eval(pl.element().str.extract_groups(r"^(?:(?<quantity>-?\d+)\xd7 *)?(?<item>.*)")),
        derived={"title": ITEM},
    ),
    Vendor(
        "Magento order items",
        "increment_id|order_id; sku; qty_ordered",
        "user = customer_id|customer_email; item = sku; basket = increment_id|order_id; "
        "quantity = qty_ordered; time = created_at; status = state|status; amount = row_total; "
        "title = name; part_of = parent_item_id; undone = qty_canceled; back = qty_refunded",
        derived={
            "status": when(_is("status", "closed|refund|new") | _MAGENTO_IS_UNDONE)
            .then(lit("cancelled"))
            .otherwise("status")
        },
        left_out={"it is part of another line": col("part_of").cast(int, strict=False) > 0},
    ),
    Vendor(
        "Etsy orders",
        "Sale Date; Order ID; Number of Items",
        "user = Buyer User ID",
        refusal="Etsy's Orders file names no listings; download Order Items instead",
    ),
    Vendor(
        "Etsy order items",
        "Sale Date; Listing ID; Order ID",
        "user = Buyer; item = Listing ID; basket = Order ID; quantity = Quantity; "
        "time = Sale Date; title = Item Name; price = Price; amount = Item Total",
        dates="month-first",
    ),
    Vendor(
        "eBay orders",
        "Sales Record Number; Item Number; Item Title",
        "user = Buyer Username|User Id; item = Item Number; basket = Order Number; "
        "record = Sales Record Number; quantity = Quantity; time = Sale Date; title = Item Title; "
        "price = Sold For|Sale Price",
        derived={"basket": coalesce("basket", "record")},
        footer=r"^Seller ID ?:|record\(s\) downloaded",
    ),
    Vendor(
        "Square item sales",
        "Item; Qty; Price Point Name",
        "user = Customer ID; item = SKU; basket = Transaction ID; quantity = Qty; time = Date; "
        "zone = Time Zone; kind = Event Type; amount = Net Sales|Gross Sales; title = Item; "
        "variation = Price Point Name; category = Category",
        derived={
            "title": _SQUARE_NAME,
            "kind": col("kind").str.to_lowercase().replace("payment", "purchase"),
            "category": when(~_is("category", "none")).then("category"),
            "item": _SKU_OR_NAME,
        },
    ),
    Vendor(
        "GA4 events",  # as BigQuery nests them, or flattened by a query
        "event_name; user_pseudo_id",
        "user = user_id; visitor = user_pseudo_id; time = event_timestamp; kind = event_name; "
        "item = item_id|items.item_id; title = item_name|items.item_name; items = items; "
        "quantity = quantity|items.quantity; amount = item_revenue|items.item_revenue; "
        "basket = transaction_id|ecommerce.transaction_id; sale = ecommerce",
        lines=_json_lines(col("items"), item="item_id", quantity="quantity", amount="item_revenue"),
        derived={"basket": coalesce("basket", _json_value("sale", "transaction_id"))},
    ),
    Vendor(
        "Segment events",  # as messages, or as the tables of a warehouse
        "anonymous_id; event",
        "user = userId; visitor = anonymousId; time = timestamp|original_timestamp|received_at; "
        "kind = event; item = product_id|properties.product_id; id = sku; basket = order_id; "
        "quantity = quantity; price = price; amount =; products = products; details = properties",
        lines=_json_lines(
            coalesce("products", _json_value("details", "products"), "[" + col("details") + "]"),
            **{"item": "product_id", "id": "sku", "quantity": "quantity", "price": "price"},
        ),
        derived={"basket": coalesce("basket", _json_value("details", "order_id"))},
    ),
    Vendor(
        "Amazon seller orders",  # item-price is that of the whole quantity
        "amazon-order-id; item-price",
        "user = buyer-email; item = sku; basket = amazon-order-id; amount = item-price",
    ),
    Vendor("Amazon reviews", "reviewerID; asin", "user = reviewerID; time = unixReviewTime"),
    Vendor("Amazon reviews", "user_id; parent_asin", "user = user_id; item = parent_asin"),
)
