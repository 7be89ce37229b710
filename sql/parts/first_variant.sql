-- The variant that stands for a product: the best seller among those that may be listed.
(SELECT variant.item_id FROM oso_variants variant $join
  WHERE variant.product_id = $product
  AND $allowed
  ORDER BY variant.place LIMIT 1)
