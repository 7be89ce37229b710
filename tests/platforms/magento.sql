-- The columns that the views read, with their real types and the keys on them.
CREATE TABLE sales_order (
  entity_id INT UNSIGNED AUTO_INCREMENT PRIMARY KEY, state VARCHAR(32), hold_before_state VARCHAR(32),
  customer_id INT UNSIGNED, created_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
  KEY (state), KEY (created_at), KEY (customer_id));
CREATE TABLE sales_order_item (
  item_id INT UNSIGNED AUTO_INCREMENT PRIMARY KEY, order_id INT UNSIGNED NOT NULL,
  parent_item_id INT UNSIGNED, product_id INT UNSIGNED, product_type VARCHAR(255),
  qty_canceled DECIMAL(12,4) DEFAULT 0, qty_ordered DECIMAL(12,4) DEFAULT 0,
  qty_refunded DECIMAL(12,4) DEFAULT 0, base_discount_amount DECIMAL(20,4) DEFAULT 0,
  base_row_total DECIMAL(20,4) NOT NULL DEFAULT 0, base_discount_tax_compensation_amount DECIMAL(20,4),
  KEY (order_id));
CREATE TABLE eav_attribute (
  attribute_id SMALLINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, entity_type_id SMALLINT UNSIGNED NOT NULL,
  attribute_code VARCHAR(255) NOT NULL, UNIQUE (entity_type_id, attribute_code));
CREATE TABLE eav_attribute_option_value (
  value_id INT UNSIGNED AUTO_INCREMENT PRIMARY KEY, option_id INT UNSIGNED NOT NULL,
  store_id SMALLINT UNSIGNED NOT NULL, value VARCHAR(255), KEY (option_id), KEY (store_id));
CREATE TABLE catalog_product_entity (
  entity_id INT UNSIGNED AUTO_INCREMENT PRIMARY KEY, created_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP);
CREATE TABLE catalog_product_entity_int (
  value_id INT AUTO_INCREMENT PRIMARY KEY, attribute_id SMALLINT UNSIGNED NOT NULL,
  store_id SMALLINT UNSIGNED NOT NULL, entity_id INT UNSIGNED NOT NULL, value INT,
  UNIQUE (entity_id, attribute_id, store_id), KEY (attribute_id), KEY (store_id));
CREATE TABLE catalog_product_entity_decimal (
  value_id INT AUTO_INCREMENT PRIMARY KEY, attribute_id SMALLINT UNSIGNED NOT NULL,
  store_id SMALLINT UNSIGNED NOT NULL, entity_id INT UNSIGNED NOT NULL, value DECIMAL(20,6),
  UNIQUE (entity_id, attribute_id, store_id), KEY (attribute_id), KEY (store_id));
CREATE TABLE catalog_product_entity_varchar (
  value_id INT AUTO_INCREMENT PRIMARY KEY, attribute_id SMALLINT UNSIGNED NOT NULL,
  store_id SMALLINT UNSIGNED NOT NULL, entity_id INT UNSIGNED NOT NULL, value VARCHAR(255),
  UNIQUE (entity_id, attribute_id, store_id), KEY (attribute_id), KEY (store_id));
CREATE TABLE catalog_category_entity_varchar (
  value_id INT AUTO_INCREMENT PRIMARY KEY, attribute_id SMALLINT UNSIGNED NOT NULL,
  store_id SMALLINT UNSIGNED NOT NULL, entity_id INT UNSIGNED NOT NULL, value VARCHAR(255),
  UNIQUE (entity_id, attribute_id, store_id), KEY (entity_id), KEY (attribute_id), KEY (store_id));
CREATE TABLE catalog_category_entity (
  entity_id INT UNSIGNED AUTO_INCREMENT PRIMARY KEY, path VARCHAR(255) NOT NULL, level INT NOT NULL,
  KEY (level), KEY (path));
CREATE TABLE catalog_category_product (
  entity_id INT AUTO_INCREMENT, category_id INT UNSIGNED NOT NULL, product_id INT UNSIGNED NOT NULL,
  PRIMARY KEY (entity_id, category_id, product_id), UNIQUE (category_id, product_id), KEY (product_id));
CREATE TABLE catalog_product_super_link (
  link_id INT UNSIGNED AUTO_INCREMENT PRIMARY KEY, product_id INT UNSIGNED NOT NULL,
  parent_id INT UNSIGNED NOT NULL, UNIQUE (product_id, parent_id), KEY (parent_id));
CREATE TABLE catalog_product_website (
  product_id INT UNSIGNED NOT NULL, website_id SMALLINT UNSIGNED NOT NULL,
  PRIMARY KEY (product_id, website_id), KEY (website_id));
CREATE TABLE cataloginventory_stock_status (
  product_id INT UNSIGNED NOT NULL, website_id SMALLINT UNSIGNED NOT NULL,
  stock_id SMALLINT UNSIGNED NOT NULL, stock_status SMALLINT UNSIGNED NOT NULL,
  PRIMARY KEY (product_id, website_id, stock_id), KEY (stock_id), KEY (website_id), KEY (stock_status));
