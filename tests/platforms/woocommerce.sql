-- The columns that the views read or that a key holds, with their real types and keys.
CREATE TABLE options (
  option_id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, option_name VARCHAR(191) NOT NULL UNIQUE,
  option_value LONGTEXT NOT NULL, autoload VARCHAR(20) NOT NULL DEFAULT 'yes', KEY (autoload));
CREATE TABLE posts (
  ID BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, post_author BIGINT UNSIGNED NOT NULL DEFAULT 0,
  post_date DATETIME NOT NULL, post_date_gmt DATETIME NOT NULL, post_title TEXT NOT NULL,
  post_status VARCHAR(20) NOT NULL DEFAULT 'publish', post_password VARCHAR(255) NOT NULL DEFAULT '',
  post_name VARCHAR(200) NOT NULL DEFAULT '', post_parent BIGINT UNSIGNED NOT NULL DEFAULT 0,
  guid VARCHAR(255) NOT NULL DEFAULT '', post_type VARCHAR(20) NOT NULL DEFAULT 'post',
  KEY (post_name(191)), KEY (post_type, post_status, post_date, ID), KEY (post_parent), KEY (post_author));
CREATE TABLE postmeta (
  meta_id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, post_id BIGINT UNSIGNED NOT NULL,
  meta_key VARCHAR(255), meta_value LONGTEXT, KEY (post_id), KEY (meta_key(191)));
CREATE TABLE terms (
  term_id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, name VARCHAR(200) NOT NULL,
  slug VARCHAR(200) NOT NULL, KEY (slug(191)), KEY (name(191)));
CREATE TABLE term_taxonomy (
  term_taxonomy_id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, term_id BIGINT UNSIGNED NOT NULL,
  taxonomy VARCHAR(32) NOT NULL, parent BIGINT UNSIGNED NOT NULL,
  UNIQUE (term_id, taxonomy), KEY (taxonomy));
CREATE TABLE term_relationships (
  object_id BIGINT UNSIGNED NOT NULL, term_taxonomy_id BIGINT UNSIGNED NOT NULL,
  PRIMARY KEY (object_id, term_taxonomy_id), KEY (term_taxonomy_id));
CREATE TABLE wc_orders (
  id BIGINT UNSIGNED PRIMARY KEY, status VARCHAR(20), type VARCHAR(20), customer_id BIGINT UNSIGNED,
  billing_email VARCHAR(320), date_created_gmt DATETIME, date_updated_gmt DATETIME,
  parent_order_id BIGINT UNSIGNED,
  KEY (status), KEY (date_created_gmt), KEY (customer_id, billing_email(171)), KEY (billing_email(191)),
  KEY (type, status, date_created_gmt), KEY (parent_order_id), KEY (date_updated_gmt));
CREATE TABLE woocommerce_order_items (
  order_item_id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, order_item_type VARCHAR(200) NOT NULL,
  order_id BIGINT UNSIGNED NOT NULL, KEY (order_id));
CREATE TABLE woocommerce_order_itemmeta (
  meta_id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, order_item_id BIGINT UNSIGNED NOT NULL,
  meta_key VARCHAR(255), meta_value LONGTEXT, KEY (order_item_id), KEY (meta_key(32)));
