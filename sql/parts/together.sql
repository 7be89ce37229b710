-- The evidence for a cart: what is bought with its items. A model that was learned without baskets
-- has only the items' own pages to go by.
SELECT item_id, SUM(weight) AS evidence
FROM (
  SELECT p.item_id2 AS item_id, p.weight
  FROM oso_cart $join oso_together p ON p.item_id1 = oso_cart.item_id
  WHERE 1 = 1$where
  UNION ALL
  SELECT p.item_id2, p.related
  FROM oso_cart $join oso_neighbors p ON p.item_id1 = oso_cart.item_id
  WHERE NOT EXISTS (SELECT 1 FROM oso_together)$where
) paired
GROUP BY item_id ORDER BY NULL
