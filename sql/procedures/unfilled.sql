-- Most lists need no fallback, which is slow to plan.
SELECT $as_json FROM (
  $unfilled
) unfilled
INTO oso_scored;
