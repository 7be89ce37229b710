-- Django Oscar, as the two views that openslopeone reads.
-- To adapt them, keep their names and their columns. Keep ALGORITHM = MERGE too, and put no UNION,
-- GROUP BY or DISTINCT outside a subquery, or every list will read the whole view.
-- MySQL and MariaDB read the comment after each CREATE. SQLite does not, so there drop a view first.

-- A row for each line of an order that stands, less what was refunded.
CREATE /*! OR REPLACE ALGORITHM = MERGE SQL SECURITY INVOKER */ VIEW oso_shop_orders AS
SELECT
  -- NULL for a guest.
  orders.user_id AS user_id,
  line.product_id AS item_id,
  orders.id AS order_id,
  orders.date_placed AS ordered_at,
  -- A refund is a payment event with quantities. Each shop names its own types of event.
  (
    SELECT CASE WHEN SUM(refunded.quantity) > line.quantity THEN 0
      ELSE line.quantity - COALESCE(SUM(refunded.quantity), 0) END
    FROM `${prefix}order_paymenteventquantity` refunded
    JOIN `${prefix}order_paymentevent` payment ON payment.id = refunded.event_id
    JOIN `${prefix}order_paymenteventtype` kind ON kind.id = payment.event_type_id
    WHERE refunded.line_id = line.id AND LOWER(kind.name) IN ('refund', 'refunded')
  ) AS quantity,
  -- That quantity's share of the line, after discounts and before tax, in the order's currency.
  1.0 * line.line_price_excl_tax * (
    SELECT CASE WHEN SUM(refunded.quantity) > line.quantity THEN 0
      ELSE line.quantity - COALESCE(SUM(refunded.quantity), 0) END
    FROM `${prefix}order_paymenteventquantity` refunded
    JOIN `${prefix}order_paymentevent` payment ON payment.id = refunded.event_id
    JOIN `${prefix}order_paymenteventtype` kind ON kind.id = payment.event_type_id
    WHERE refunded.line_id = line.id AND LOWER(kind.name) IN ('refund', 'refunded')
  ) / line.quantity AS amount
FROM `${prefix}order_order` orders
JOIN `${prefix}order_line` line ON line.order_id = orders.id
WHERE line.product_id IS NOT NULL AND line.quantity > 0
  -- Oscar's checkout takes the payment before it places the order, and each shop names its own
  -- statuses. Add those of your OSCAR_ORDER_STATUS_PIPELINE that mean unpaid or undone.
  AND LOWER(orders.status) NOT IN ('cancelled', 'canceled', 'refunded', 'returned', 'failed')
  AND LOWER(line.status) NOT IN ('cancelled', 'canceled', 'refunded', 'returned', 'failed');

-- A row for each product. What a child leaves NULL comes from its parent.
CREATE /*! OR REPLACE ALGORITHM = MERGE SQL SECURITY INVOKER */ VIEW oso_shop_products AS
SELECT
  product.id AS item_id,
  product.parent_id AS parent_id,
  -- Not NULLIF, whose type SQLite could not tell while the shop is empty.
  (
    SELECT named.title FROM `${prefix}catalogue_product` named
    WHERE named.id = product.id AND named.title <> ''
  ) AS title,
  -- Its categories and those above them. A path has four characters for each level.
  (
    SELECT GROUP_CONCAT(DISTINCT (
      SELECT above.name FROM `${prefix}catalogue_category` above
      WHERE above.path = SUBSTR(own.path, 1, 4 * step.n)
    ))
    FROM `${prefix}catalogue_productcategory` filed
    JOIN `${prefix}catalogue_category` own ON own.id = filed.category_id
    CROSS JOIN (SELECT 1 AS n UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 99) step
    WHERE filed.product_id = product.id
  ) AS categories,
  -- Public, priced and in stock. Like Oscar's default strategy, this reads the first stock record.
  CASE WHEN product.is_public AND COALESCE(parent.is_public, 1) AND stock.price IS NOT NULL
    AND (NOT class.track_stock OR stock.num_in_stock > COALESCE(stock.num_allocated, 0))
    THEN 1 ELSE 0 END AS available,
  -- The path under MEDIA_URL of its first picture, or else of its parent's.
  (
    SELECT image.original FROM `${prefix}catalogue_productimage` image
    WHERE image.product_id = COALESCE(
      (SELECT MIN(own.product_id) FROM `${prefix}catalogue_productimage` own WHERE own.product_id = product.id),
      product.parent_id
    )
    ORDER BY image.display_order + 0, image.id LIMIT 1
  ) AS image,
  stock.price AS price,
  -- Oscar has no brands, so this reads a text or option attribute whose code is 'brand'.
  (
    SELECT MIN(COALESCE(choice.`option`, field.value_text))
    FROM `${prefix}catalogue_productattributevalue` field
    JOIN `${prefix}catalogue_productattribute` attribute ON attribute.id = field.attribute_id
    LEFT JOIN `${prefix}catalogue_attributeoption` choice ON choice.id = field.value_option_id
    WHERE field.product_id = product.id AND attribute.code = 'brand'
  ) AS brand,
  product.date_created AS added_at
FROM `${prefix}catalogue_product` product
LEFT JOIN `${prefix}catalogue_product` parent ON parent.id = product.parent_id
LEFT JOIN `${prefix}catalogue_productclass` class
  ON class.id = COALESCE(parent.product_class_id, product.product_class_id)
LEFT JOIN `${prefix}partner_stockrecord` stock ON stock.id = (
  SELECT MIN(other.id) FROM `${prefix}partner_stockrecord` other WHERE other.product_id = product.id
);
