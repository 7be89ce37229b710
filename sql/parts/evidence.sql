-- What speaks for each item: the rows of the user's latest items, their interest in the item itself,
-- and whether it is hot. A seed has a row for each tier that it reads, and a row with no tier stands
-- for its own item. A dislike only ever counts against.
SELECT $key AS item_id, SUM(COALESCE(seed.level * ($pull), seed.own)) AS evidence,
  MIN(seed.liked) = 0 AS demoted, MAX(seed.hot) AS hot, MAX(seed.own) > 0 AS is_open
FROM (
  SELECT item_id, tier, liked, level, by_last, by_recent, by_lasting, $own AS own, 0 AS hot
  FROM oso_seeds CROSS JOIN oso_scoring CROSS JOIN ($tiers) tiers
  WHERE oso_scoring.id = 1 AND (tier <= last_tier OR $own > 0)$hot
) seed
LEFT JOIN oso_neighbors p ON p.item_id1 = seed.item_id AND p.tier = seed.tier$on
WHERE CASE WHEN seed.tier IS NULL THEN $itself ELSE p.item_id2 IS NOT NULL AND (seed.liked OR $pull > 0) END
GROUP BY 1 ORDER BY NULL
