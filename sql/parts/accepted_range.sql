-- The range outside which a rating is a stray value. openslopeone/model/scale.py has the rule.
WITH histogram AS (
  SELECT rating * 1e0 AS value, COUNT(*) AS times FROM oso_tmp_call_ratings GROUP BY rating
), ranked AS (
  SELECT value, times, SUM(times) OVER (ORDER BY value) AS up_to, SUM(times) OVER () AS total,
    COALESCE(LEAD(value) OVER (ORDER BY value) - value, 1e99) AS gap_above,
    COALESCE(value - LAG(value) OVER (ORDER BY value), 1e99) AS gap_below
  FROM histogram
), bulk AS (
  SELECT MIN(CASE WHEN up_to > $most_strays * total THEN value END) AS low,
    MAX(CASE WHEN total - up_to + times > $most_strays * total THEN value END) AS high
  FROM ranked WHERE total >= $fewest_ratings
), edges AS (
  SELECT ranked.*, low, high, GREATEST(value - LEAST(low, 1), $narrowest) AS width_below,
    GREATEST(high - LEAST(value, 1), $narrowest) AS width_above
  FROM ranked JOIN bulk
)
SELECT
  ROUND(MAX(CASE WHEN value <= low AND gap_below > width_above
    AND up_to - times <= SQRT(total) * gap_below / width_above / 4 THEN value - width_above END), 4),
  ROUND(MIN(CASE WHEN value >= high AND gap_above > width_below
    AND total - up_to <= SQRT(total) * gap_above / width_below / 4 THEN value + width_below END), 4)
FROM edges
