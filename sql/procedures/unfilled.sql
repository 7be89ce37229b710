-- Most lists need no filler, which takes long to plan for.
SELECT $as_json FROM (
  $unfilled
) unfilled
INTO oso_scored;
