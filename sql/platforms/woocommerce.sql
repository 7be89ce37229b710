-- WooCommerce with High-Performance Order Storage, as the two views that openslopeone reads.
-- To adapt them, keep their names and their columns. Keep ALGORITHM = MERGE too, and put no UNION,
-- GROUP BY or DISTINCT outside a subquery, or every list will read the whole view.

-- A row for each line of a paid order, less what was refunded. The analytics tables are not used:
-- they fill late or never, and their customer id is not the WordPress user's.
CREATE OR REPLACE ALGORITHM = MERGE SQL SECURITY INVOKER VIEW oso_shop_orders AS
SELECT
  -- The WordPress user, or 0 for a guest. An expression here could not use the index.
  orders.customer_id AS user_id,
  -- The variation if it still exists, or else the product.
  CAST(COALESCE(variation.ID, product_id.meta_value) AS SIGNED) AS item_id,
  orders.id AS order_id,
  orders.date_created_gmt AS ordered_at,
  -- A refund is an order of its own, whose lines have negative quantities and totals.
  GREATEST(0, CAST(quantity.meta_value AS DECIMAL(14,4)) + (
    SELECT COALESCE(SUM(CAST(NULLIF(taken.meta_value, '') AS DECIMAL(14,4))), 0)
    FROM `${prefix}wc_orders` refund
    JOIN `${prefix}woocommerce_order_items` refund_line ON refund_line.order_id = refund.id
    JOIN `${prefix}woocommerce_order_itemmeta` refunded
      ON refunded.order_item_id = refund_line.order_item_id
      AND refunded.meta_key = '_refunded_item_id'
    JOIN `${prefix}woocommerce_order_itemmeta` taken
      ON taken.order_item_id = refund_line.order_item_id AND taken.meta_key = '_qty'
    WHERE refund.parent_order_id = orders.id AND refund.type = 'shop_order_refund'
      AND refunded.meta_value = line.order_item_id
  )) AS quantity,
  -- After discounts and before tax, in the order's currency.
  CAST(NULLIF(total.meta_value, '') AS DECIMAL(14,4)) + (
    SELECT COALESCE(SUM(CAST(NULLIF(taken.meta_value, '') AS DECIMAL(14,4))), 0)
    FROM `${prefix}wc_orders` refund
    JOIN `${prefix}woocommerce_order_items` refund_line ON refund_line.order_id = refund.id
    JOIN `${prefix}woocommerce_order_itemmeta` refunded
      ON refunded.order_item_id = refund_line.order_item_id
      AND refunded.meta_key = '_refunded_item_id'
    JOIN `${prefix}woocommerce_order_itemmeta` taken
      ON taken.order_item_id = refund_line.order_item_id AND taken.meta_key = '_line_total'
    WHERE refund.parent_order_id = orders.id AND refund.type = 'shop_order_refund'
      AND refunded.meta_value = line.order_item_id
  ) AS amount
FROM `${prefix}wc_orders` orders
JOIN `${prefix}woocommerce_order_items` line
  ON line.order_id = orders.id AND line.order_item_type = 'line_item'
JOIN `${prefix}woocommerce_order_itemmeta` product_id
  ON product_id.order_item_id = line.order_item_id AND product_id.meta_key = '_product_id'
  AND product_id.meta_value NOT IN ('', '0')
JOIN `${prefix}woocommerce_order_itemmeta` quantity
  ON quantity.order_item_id = line.order_item_id AND quantity.meta_key = '_qty'
  AND quantity.meta_value <> ''
LEFT JOIN `${prefix}woocommerce_order_itemmeta` total
  ON total.order_item_id = line.order_item_id AND total.meta_key = '_line_total'
LEFT JOIN `${prefix}woocommerce_order_itemmeta` variation_id
  ON variation_id.order_item_id = line.order_item_id AND variation_id.meta_key = '_variation_id'
LEFT JOIN `${prefix}posts` variation
  ON variation.ID = CAST(NULLIF(variation_id.meta_value, '') AS UNSIGNED)
WHERE orders.type = 'shop_order'
  -- Add any paid statuses of your own, such as 'wc-shipped'.
  AND orders.status IN ('wc-processing', 'wc-completed')
  -- If the shop stops writing to these tables, fail rather than serve old orders. A view cannot
  -- raise an error, but it can overflow, and that error quotes the text.
  AND ~0 + LENGTH(LEFT('WooCommerce has turned High-Performance Order Storage off', (
    SELECT COUNT(*) = 0 FROM `${prefix}options` setting
    WHERE setting.option_value = 'yes' AND setting.option_name IN (
      'woocommerce_custom_orders_table_enabled', 'woocommerce_custom_orders_table_data_sync_enabled'
    )
  ))) > 0;

-- A row for each product and each variation. What a variation leaves NULL comes from its parent.
CREATE OR REPLACE ALGORITHM = MERGE SQL SECURITY INVOKER VIEW oso_shop_products AS
SELECT
  product.ID AS item_id,
  parent.ID AS parent_id,
  REPLACE(product.post_title, '&amp;', '&') AS title,
  -- Its categories, and the four levels above each.
  (
    SELECT GROUP_CONCAT(DISTINCT REPLACE(term.name, '&amp;', '&'))
    FROM `${prefix}term_relationships` filed
    STRAIGHT_JOIN `${prefix}term_taxonomy` own
      ON own.term_taxonomy_id = filed.term_taxonomy_id AND own.taxonomy = 'product_cat'
    LEFT JOIN `${prefix}term_taxonomy` up1 ON up1.term_id = own.parent AND up1.taxonomy = 'product_cat'
    LEFT JOIN `${prefix}term_taxonomy` up2 ON up2.term_id = up1.parent AND up2.taxonomy = 'product_cat'
    LEFT JOIN `${prefix}term_taxonomy` up3 ON up3.term_id = up2.parent AND up3.taxonomy = 'product_cat'
    STRAIGHT_JOIN (SELECT 1 AS n UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5) step
    STRAIGHT_JOIN `${prefix}terms` term ON term.term_id = CASE step.n
      WHEN 1 THEN own.term_id WHEN 2 THEN own.parent WHEN 3 THEN up1.parent WHEN 4 THEN up2.parent
      ELSE up3.parent END
    WHERE filed.object_id = product.ID
  ) AS categories,
  -- Published, shown in the catalogue, priced, and in stock or on backorder.
  (
    product.post_status = 'publish' AND product.post_password = ''
    AND (product.post_type = 'product' OR parent.post_status = 'publish' AND parent.post_password = '')
    AND (
      SELECT COUNT(*) = 0
      FROM `${prefix}term_relationships` filed
      STRAIGHT_JOIN `${prefix}term_taxonomy` taxonomy ON taxonomy.term_taxonomy_id = filed.term_taxonomy_id
      STRAIGHT_JOIN `${prefix}terms` term ON term.term_id = taxonomy.term_id
      WHERE filed.object_id = COALESCE(parent.ID, product.ID)
        AND taxonomy.taxonomy = 'product_visibility' AND term.slug = 'exclude-from-catalog'
    )
    AND (
      SELECT MAX(meta.meta_key = '_price' AND meta.meta_value <> '')
        AND NOT MAX(meta.meta_key = '_stock_status' AND meta.meta_value = 'outofstock')
      FROM `${prefix}postmeta` meta WHERE meta.post_id = product.ID
    )
  ) IS TRUE AS available,
  (
    SELECT attachment.guid FROM `${prefix}posts` attachment
    WHERE attachment.ID = COALESCE(
      (
        SELECT MAX(CAST(meta.meta_value AS UNSIGNED)) FROM `${prefix}postmeta` meta
        WHERE meta.post_id = product.ID AND meta.meta_key = '_thumbnail_id' AND meta.meta_value > '0'
      ),
      (
        SELECT MAX(CAST(meta.meta_value AS UNSIGNED)) FROM `${prefix}postmeta` meta
        WHERE meta.post_id = parent.ID AND meta.meta_key = '_thumbnail_id' AND meta.meta_value > '0'
      )
    )
  ) AS image,
  -- The sale price during a sale. A product with variations has several, so take the lowest.
  (
    SELECT MIN(CAST(meta.meta_value AS DECIMAL(14,4))) FROM `${prefix}postmeta` meta
    WHERE meta.post_id = product.ID AND meta.meta_key = '_price' AND meta.meta_value <> ''
  ) AS price,
  -- A brands plugin may have another taxonomy, and an attribute has one such as 'pa_brand'.
  (
    SELECT MIN(REPLACE(term.name, '&amp;', '&'))
    FROM `${prefix}term_relationships` filed
    STRAIGHT_JOIN `${prefix}term_taxonomy` taxonomy ON taxonomy.term_taxonomy_id = filed.term_taxonomy_id
    STRAIGHT_JOIN `${prefix}terms` term ON term.term_id = taxonomy.term_id
    WHERE filed.object_id = product.ID AND taxonomy.taxonomy = 'product_brand'
  ) AS brand,
  -- A draft has a date of zeros.
  CASE WHEN parent.ID IS NULL AND product.post_date_gmt > '1970-01-01' THEN product.post_date_gmt END AS added_at
FROM `${prefix}posts` product
LEFT JOIN `${prefix}posts` parent
  ON parent.ID = product.post_parent AND product.post_type = 'product_variation'
WHERE product.post_type IN ('product', 'product_variation') AND product.post_status <> 'auto-draft';
