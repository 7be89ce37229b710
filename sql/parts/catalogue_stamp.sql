-- A number that changes when any item's boost does, and when the first item is described.
(SELECT COALESCE(SUM((boost + 1) * SQRT(COALESCE(place, 0) + 0.5)), 0) + EXISTS (SELECT 1 FROM oso_items)
FROM oso_items LEFT JOIN oso_trends USING (item_id) WHERE (boost < 1 OR boost > 1))
