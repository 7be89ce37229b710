-- What one user's events say of one item. Its strength is 1 if they bought more of it than they
-- returned, or else that of their strongest other event.
CASE
  WHEN SUM(CASE WHEN strength = 1 THEN quantity WHEN strength < 0 THEN -ABS(quantity) END) > 0 THEN 1
  ELSE MAX(CASE WHEN strength < 1 AND quantity >= 0 THEN strength END)
END AS strength,
MAX(CASE WHEN strength > 0 AND quantity >= 0 THEN happened_at END) AS rated_at
