-- A history with one row for each product: its highest rating, unless a dislike outweighs mere interest.
SELECT item_id, CASE WHEN MIN(rating) < 0 AND MAX(rating) < 1 THEN MIN(rating) ELSE MAX(rating) END AS rating,
  MAX(CASE WHEN rating IS NOT NULL THEN rated_at END) AS rated_at, SUM(events) AS events,
  SUM(CASE WHEN rating IS NOT NULL THEN interest ELSE 0 END) AS interest
FROM (
  SELECT $product AS item_id, rating, rated_at, $counts FROM oso_rows rated
) by_variant
GROUP BY item_id
