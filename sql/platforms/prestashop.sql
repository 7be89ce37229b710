-- PrestaShop 1.7 and later, as the two views that openslopeone reads.
-- To adapt them, keep their names and their columns. Keep ALGORITHM = MERGE too, and put no UNION,
-- GROUP BY or DISTINCT outside a subquery, or every list will read the whole view.
--
-- An item is a product, and its combinations all count as that product. Combinations are numbered
-- apart from products, so an id for both would be an expression, which no index could find.

-- A row for each line of a paid order, less what was refunded or returned.
CREATE OR REPLACE ALGORITHM = MERGE SQL SECURITY INVOKER VIEW oso_shop_orders AS
SELECT
  -- A guest has a customer id too, and keeps it on opening an account.
  orders.id_customer AS user_id,
  line.product_id AS item_id,
  orders.id_order AS order_id,
  -- The shop stores its local time. Only a server that has its time zone tables can convert that.
  COALESCE(CONVERT_TZ(orders.date_add, (
    SELECT setting.value FROM `${prefix}configuration` setting
    WHERE setting.name = 'PS_TIMEZONE' ORDER BY setting.id_shop, setting.id_shop_group LIMIT 1
  ), '+00:00'), orders.date_add) AS ordered_at,
  -- These columns are unsigned, so a difference below zero would be an error.
  line.product_quantity
    - LEAST(line.product_quantity, line.product_quantity_refunded + line.product_quantity_return)
    AS quantity,
  -- Before tax and vouchers, in the default currency.
  line.unit_price_tax_excl / NULLIF(orders.conversion_rate, 0) * (
    line.product_quantity
    - LEAST(line.product_quantity, line.product_quantity_refunded + line.product_quantity_return)
  ) AS amount
FROM `${prefix}orders` orders
JOIN `${prefix}order_detail` line ON line.id_order = orders.id_order
-- An order is valid while its status is one that the back office considers validated.
WHERE orders.valid = 1 AND line.product_id > 0;

-- A row for each product, as its default shop has it, in the default language.
CREATE OR REPLACE ALGORITHM = MERGE SQL SECURITY INVOKER VIEW oso_shop_products AS
SELECT
  product.id_product AS item_id,
  CAST(NULL AS SIGNED) AS parent_id,
  (
    SELECT wording.name FROM `${prefix}product_lang` wording
    WHERE wording.id_product = product.id_product AND wording.id_shop = product.id_shop_default
      AND wording.id_lang = (
        SELECT CAST(setting.value AS UNSIGNED) FROM `${prefix}configuration` setting
        WHERE setting.name = 'PS_LANG_DEFAULT' ORDER BY setting.id_shop, setting.id_shop_group LIMIT 1
      )
  ) AS title,
  -- Its categories, and the four levels above each, without Root and Home.
  (
    SELECT GROUP_CONCAT(DISTINCT wording.name)
    FROM `${prefix}category_product` filed
    STRAIGHT_JOIN `${prefix}category` own ON own.id_category = filed.id_category
    LEFT JOIN `${prefix}category` up1 ON up1.id_category = own.id_parent
    LEFT JOIN `${prefix}category` up2 ON up2.id_category = up1.id_parent
    LEFT JOIN `${prefix}category` up3 ON up3.id_category = up2.id_parent
    STRAIGHT_JOIN (SELECT 1 AS n UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5) step
      ON step.n < own.level_depth
    STRAIGHT_JOIN `${prefix}category_lang` wording ON wording.id_category = CASE step.n
      WHEN 1 THEN own.id_category WHEN 2 THEN own.id_parent WHEN 3 THEN up1.id_parent
      WHEN 4 THEN up2.id_parent ELSE up3.id_parent END
    WHERE filed.id_product = product.id_product AND wording.id_shop = product.id_shop_default
      AND wording.id_lang = (
        SELECT CAST(setting.value AS UNSIGNED) FROM `${prefix}configuration` setting
        WHERE setting.name = 'PS_LANG_DEFAULT' ORDER BY setting.id_shop, setting.id_shop_group LIMIT 1
      )
  ) AS categories,
  -- Enabled, shown in the catalogue, and it or one of its combinations can be ordered.
  (
    offer.active = 1 AND offer.available_for_order = 1 AND offer.visibility IN ('both', 'catalog')
    AND (
      (
        SELECT setting.value FROM `${prefix}configuration` setting
        WHERE setting.name = 'PS_STOCK_MANAGEMENT' ORDER BY setting.id_shop, setting.id_shop_group LIMIT 1
      ) = '0'
      OR (
        -- Once it has sold out, 0 denies orders, 1 allows them, and 2 leaves that to the setting.
        -- Stock that a group of shops shares is under shop 0.
        SELECT MAX(stock.quantity > 0 OR stock.id_product_attribute = 0 AND (
          stock.out_of_stock = 1 OR stock.out_of_stock = 2 AND (
            SELECT setting.value FROM `${prefix}configuration` setting
            WHERE setting.name = 'PS_ORDER_OUT_OF_STOCK' ORDER BY setting.id_shop, setting.id_shop_group LIMIT 1
          ) = '1'
        ))
        FROM `${prefix}stock_available` stock
        WHERE stock.id_product = product.id_product AND stock.id_shop IN (0, product.id_shop_default)
      )
    )
  ) IS TRUE AS available,
  -- The picture 123 is /img/p/1/2/3/123.jpg. Put your shop's address in front for the preview.
  (
    SELECT CONCAT('/img/p/', TRIM(TRAILING '/' FROM CONCAT_WS('/',
      MID(image.id_image, 1, 1), MID(image.id_image, 2, 1), MID(image.id_image, 3, 1), MID(image.id_image, 4, 1),
      MID(image.id_image, 5, 1), MID(image.id_image, 6, 1), MID(image.id_image, 7, 1), MID(image.id_image, 8, 1)
    )), '/', image.id_image, '.jpg')
    FROM `${prefix}image` image WHERE image.id_product = product.id_product AND image.cover = 1
  ) AS image,
  -- That of the default combination, before tax and without specific prices.
  offer.price + COALESCE((
    SELECT combination.price FROM `${prefix}product_attribute_shop` combination
    WHERE combination.id_product = product.id_product
      AND combination.id_shop = product.id_shop_default AND combination.default_on = 1
  ), 0) AS price,
  (
    SELECT maker.name FROM `${prefix}manufacturer` maker
    WHERE maker.id_manufacturer = product.id_manufacturer
  ) AS brand,
  product.date_add AS added_at
FROM `${prefix}product` product
JOIN `${prefix}product_shop` offer
  ON offer.id_product = product.id_product AND offer.id_shop = product.id_shop_default
-- State 0 is a product that was begun in the back office and never saved.
WHERE product.state = 1;
