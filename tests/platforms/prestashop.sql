-- The columns that the views read, with their real types and the keys on them.
CREATE TABLE configuration (
  id_configuration INT UNSIGNED AUTO_INCREMENT PRIMARY KEY, id_shop_group INT UNSIGNED,
  id_shop INT UNSIGNED, name VARCHAR(254) NOT NULL, value TEXT,
  KEY (name), KEY (id_shop), KEY (id_shop_group));
CREATE TABLE orders (
  id_order INT UNSIGNED AUTO_INCREMENT PRIMARY KEY, id_customer INT UNSIGNED NOT NULL,
  conversion_rate DECIMAL(13,6) NOT NULL DEFAULT 1, valid INT UNSIGNED NOT NULL DEFAULT 0,
  date_add DATETIME NOT NULL, KEY (id_customer), KEY (date_add));
CREATE TABLE order_detail (
  id_order_detail INT UNSIGNED AUTO_INCREMENT PRIMARY KEY, id_order INT UNSIGNED NOT NULL,
  product_id INT UNSIGNED NOT NULL, product_attribute_id INT UNSIGNED,
  product_quantity INT UNSIGNED NOT NULL DEFAULT 0, product_quantity_refunded INT UNSIGNED NOT NULL DEFAULT 0,
  product_quantity_return INT UNSIGNED NOT NULL DEFAULT 0, unit_price_tax_excl DECIMAL(20,6) NOT NULL DEFAULT 0,
  KEY (id_order), KEY (product_id, product_attribute_id), KEY (product_attribute_id),
  KEY (id_order, id_order_detail));
CREATE TABLE product (
  id_product INT UNSIGNED AUTO_INCREMENT PRIMARY KEY, id_manufacturer INT UNSIGNED,
  id_shop_default INT UNSIGNED NOT NULL DEFAULT 1, date_add DATETIME NOT NULL, date_upd DATETIME NOT NULL,
  state INT UNSIGNED NOT NULL DEFAULT 1,
  KEY (id_manufacturer, id_product), KEY (date_add), KEY (state, date_upd));
CREATE TABLE product_shop (
  id_product INT UNSIGNED NOT NULL, id_shop INT UNSIGNED NOT NULL, price DECIMAL(20,6) NOT NULL,
  active TINYINT(1) UNSIGNED NOT NULL DEFAULT 0, available_for_order TINYINT(1) NOT NULL DEFAULT 1,
  visibility ENUM('both', 'catalog', 'search', 'none') NOT NULL DEFAULT 'both',
  PRIMARY KEY (id_product, id_shop));
CREATE TABLE product_lang (
  id_product INT UNSIGNED NOT NULL, id_shop INT UNSIGNED NOT NULL, id_lang INT UNSIGNED NOT NULL,
  name VARCHAR(128) NOT NULL, PRIMARY KEY (id_product, id_shop, id_lang), KEY (id_lang), KEY (name));
CREATE TABLE product_attribute_shop (
  id_product INT UNSIGNED NOT NULL, id_product_attribute INT UNSIGNED NOT NULL,
  id_shop INT UNSIGNED NOT NULL, price DECIMAL(20,6) NOT NULL, default_on TINYINT(1) UNSIGNED,
  PRIMARY KEY (id_product_attribute, id_shop), UNIQUE (id_product, id_shop, default_on));
CREATE TABLE stock_available (
  id_stock_available INT UNSIGNED AUTO_INCREMENT PRIMARY KEY, id_product INT UNSIGNED NOT NULL,
  id_product_attribute INT UNSIGNED NOT NULL, id_shop INT UNSIGNED NOT NULL,
  id_shop_group INT UNSIGNED NOT NULL, quantity INT NOT NULL, out_of_stock TINYINT(1) UNSIGNED NOT NULL,
  KEY (id_shop), KEY (id_shop_group), KEY (id_product), KEY (id_product_attribute),
  UNIQUE (id_product, id_product_attribute, id_shop, id_shop_group));
CREATE TABLE category (
  id_category INT UNSIGNED AUTO_INCREMENT PRIMARY KEY, id_parent INT UNSIGNED NOT NULL,
  level_depth TINYINT UNSIGNED NOT NULL, KEY (id_parent), KEY (level_depth));
CREATE TABLE category_lang (
  id_category INT UNSIGNED NOT NULL, id_shop INT UNSIGNED NOT NULL, id_lang INT UNSIGNED NOT NULL,
  name VARCHAR(128) NOT NULL, PRIMARY KEY (id_category, id_shop, id_lang), KEY (name));
CREATE TABLE category_product (
  id_category INT UNSIGNED NOT NULL, id_product INT UNSIGNED NOT NULL,
  PRIMARY KEY (id_category, id_product), KEY (id_product));
CREATE TABLE image (
  id_image INT UNSIGNED AUTO_INCREMENT PRIMARY KEY, id_product INT UNSIGNED NOT NULL,
  cover TINYINT(1) UNSIGNED, KEY (id_product), UNIQUE (id_product, cover), UNIQUE (id_image, id_product, cover));
CREATE TABLE manufacturer (
  id_manufacturer INT UNSIGNED AUTO_INCREMENT PRIMARY KEY, name VARCHAR(64) NOT NULL);
