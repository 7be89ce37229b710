-- Magento Open Source 2, as the two views that openslopeone reads.
-- To adapt them, keep their names and their columns. Keep ALGORITHM = MERGE too, and put no UNION,
-- GROUP BY or DISTINCT outside a subquery, or every list will read the whole view.

-- A row for each line of a paid order, less what was cancelled or refunded.
CREATE OR REPLACE ALGORITHM = MERGE SQL SECURITY INVOKER VIEW oso_shop_orders AS
SELECT
  -- NULL for a guest.
  orders.customer_id AS user_id,
  -- A configurable product has two lines: one with the money, and a child with the chosen variant.
  -- Take the variant if it still exists. A bundle counts as itself, and its parts do not.
  COALESCE(
    CASE WHEN line.product_type = 'configurable' THEN (
      SELECT MIN(variant.entity_id)
      FROM `${prefix}sales_order_item` child
      STRAIGHT_JOIN `${prefix}catalog_product_entity` variant ON variant.entity_id = child.product_id
      WHERE child.order_id = line.order_id AND child.parent_item_id = line.item_id
    ) END,
    line.product_id
  ) AS item_id,
  orders.entity_id AS order_id,
  orders.created_at AS ordered_at,
  GREATEST(0, line.qty_ordered - COALESCE(line.qty_canceled, 0) - COALESCE(line.qty_refunded, 0)) AS quantity,
  -- That quantity's share of the line, after discounts and before tax, in the base currency.
  (
    line.base_row_total - COALESCE(line.base_discount_amount, 0)
    + COALESCE(line.base_discount_tax_compensation_amount, 0)
  ) * GREATEST(0, line.qty_ordered - COALESCE(line.qty_canceled, 0) - COALESCE(line.qty_refunded, 0))
    / line.qty_ordered AS amount
FROM `${prefix}sales_order` orders
JOIN `${prefix}sales_order_item` line ON line.order_id = orders.entity_id
WHERE line.parent_item_id IS NULL AND line.product_id IS NOT NULL AND line.qty_ordered > 0
  -- States, unlike statuses, are the same in every shop. An order on hold counts as it did before.
  AND IF(orders.state = 'holded', orders.hold_before_state, orders.state)
    IN ('processing', 'complete', 'closed');

-- A row for each product. What a variant leaves NULL comes from its configurable product.
-- Attributes have their default values, which are those of store 0. Entity type 4 is a product,
-- and 3 is a category.
CREATE OR REPLACE ALGORITHM = MERGE SQL SECURITY INVOKER VIEW oso_shop_products AS
SELECT
  product.entity_id AS item_id,
  link.parent_id AS parent_id,
  (
    SELECT field.value FROM `${prefix}catalog_product_entity_varchar` field
    JOIN `${prefix}eav_attribute` attribute ON attribute.attribute_id = field.attribute_id
    WHERE field.entity_id = product.entity_id AND field.store_id = 0
      AND attribute.entity_type_id = 4 AND attribute.attribute_code = 'name'
  ) AS title,
  -- Its categories and those above them, from a path such as 1/2/20/21. The first two are roots.
  (
    SELECT GROUP_CONCAT(DISTINCT field.value)
    FROM `${prefix}eav_attribute` attribute
    STRAIGHT_JOIN `${prefix}catalog_category_product` filed
    STRAIGHT_JOIN `${prefix}catalog_category_entity` category ON category.entity_id = filed.category_id
    STRAIGHT_JOIN (SELECT 3 AS n UNION SELECT 4 UNION SELECT 5 UNION SELECT 6 UNION SELECT 99) step
    STRAIGHT_JOIN `${prefix}catalog_category_entity_varchar` field
      ON field.entity_id
        = CAST(SUBSTRING_INDEX(SUBSTRING_INDEX(category.path, '/', step.n), '/', -1) AS UNSIGNED)
      AND field.attribute_id = attribute.attribute_id AND field.store_id = 0
    WHERE filed.product_id = product.entity_id AND category.level > 1
      AND attribute.entity_type_id = 3 AND attribute.attribute_code = 'name'
  ) AS categories,
  (
    -- In stock, as the category pages see it. With a stock other than the default one, read
    -- is_salable from its table instead, such as inventory_stock_2.
    (
      SELECT MAX(stock.stock_status) FROM `${prefix}cataloginventory_stock_status` stock
      WHERE stock.product_id = product.entity_id AND stock.stock_id = 1
    ) = 1
    -- On a website.
    AND (
      SELECT COUNT(*) FROM `${prefix}catalog_product_website` website
      WHERE website.product_id = product.entity_id
    ) > 0
    -- Enabled.
    AND (
      SELECT field.value FROM `${prefix}catalog_product_entity_int` field
      JOIN `${prefix}eav_attribute` attribute ON attribute.attribute_id = field.attribute_id
      WHERE field.entity_id = product.entity_id AND field.store_id = 0
        AND attribute.entity_type_id = 4 AND attribute.attribute_code = 'status'
    ) = 1
    -- Shown in the catalogue (2) or in the catalogue and in search (4), itself or through a parent
    -- that passes these same tests.
    AND (
      (
        SELECT field.value FROM `${prefix}catalog_product_entity_int` field
        JOIN `${prefix}eav_attribute` attribute ON attribute.attribute_id = field.attribute_id
        WHERE field.entity_id = product.entity_id AND field.store_id = 0
          AND attribute.entity_type_id = 4 AND attribute.attribute_code = 'visibility'
      ) IN (2, 4)
      OR (
        SELECT field.value FROM `${prefix}catalog_product_entity_int` field
        JOIN `${prefix}eav_attribute` attribute ON attribute.attribute_id = field.attribute_id
        WHERE field.entity_id = link.parent_id AND field.store_id = 0
          AND attribute.entity_type_id = 4 AND attribute.attribute_code = 'visibility'
      ) IN (2, 4) AND (
        SELECT field.value FROM `${prefix}catalog_product_entity_int` field
        JOIN `${prefix}eav_attribute` attribute ON attribute.attribute_id = field.attribute_id
        WHERE field.entity_id = link.parent_id AND field.store_id = 0
          AND attribute.entity_type_id = 4 AND attribute.attribute_code = 'status'
      ) = 1 AND (
        SELECT COUNT(*) FROM `${prefix}catalog_product_website` website
        WHERE website.product_id = link.parent_id
      ) > 0 AND (
        SELECT MAX(stock.stock_status) FROM `${prefix}cataloginventory_stock_status` stock
        WHERE stock.product_id = link.parent_id AND stock.stock_id = 1
      ) = 1
    )
  ) IS TRUE AS available,
  -- Put your shop's address in front to see the pictures in the preview.
  CONCAT('/media/catalog/product', COALESCE(
    (
      SELECT NULLIF(field.value, 'no_selection')
      FROM `${prefix}catalog_product_entity_varchar` field
      JOIN `${prefix}eav_attribute` attribute ON attribute.attribute_id = field.attribute_id
      WHERE field.entity_id = product.entity_id AND field.store_id = 0
        AND attribute.entity_type_id = 4 AND attribute.attribute_code = 'small_image'
    ),
    (
      SELECT NULLIF(field.value, 'no_selection')
      FROM `${prefix}catalog_product_entity_varchar` field
      JOIN `${prefix}eav_attribute` attribute ON attribute.attribute_id = field.attribute_id
      WHERE field.entity_id = link.parent_id AND field.store_id = 0
        AND attribute.entity_type_id = 4 AND attribute.attribute_code = 'small_image'
    )
  )) AS image,
  -- The regular price, without special prices or catalogue rules.
  (
    SELECT field.value FROM `${prefix}catalog_product_entity_decimal` field
    JOIN `${prefix}eav_attribute` attribute ON attribute.attribute_id = field.attribute_id
    WHERE field.entity_id = product.entity_id AND field.store_id = 0
      AND attribute.entity_type_id = 4 AND attribute.attribute_code = 'price'
  ) AS price,
  -- Any other dropdown attribute can take the place of 'manufacturer'.
  (
    SELECT MIN(label.value) FROM `${prefix}catalog_product_entity_int` field
    JOIN `${prefix}eav_attribute` attribute ON attribute.attribute_id = field.attribute_id
    JOIN `${prefix}eav_attribute_option_value` label
      ON label.option_id = field.value AND label.store_id = 0
    WHERE field.entity_id = product.entity_id AND field.store_id = 0
      AND attribute.entity_type_id = 4 AND attribute.attribute_code = 'manufacturer'
  ) AS brand,
  product.created_at AS added_at
FROM `${prefix}catalog_product_entity` product
-- A variant of several configurable products belongs to the oldest.
LEFT JOIN `${prefix}catalog_product_super_link` link
  ON link.product_id = product.entity_id AND link.parent_id = (
    SELECT MIN(other.parent_id) FROM `${prefix}catalog_product_super_link` other
    WHERE other.product_id = product.entity_id
  );
