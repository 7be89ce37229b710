-- The variant that stands for a product: the best seller among those that may be listed, unless
-- another was pinned.
(SELECT variant.item_id FROM oso_variants variant $join
  WHERE variant.product_id = $product
  AND $allowed
  ORDER BY ${first}variant.place LIMIT 1)
