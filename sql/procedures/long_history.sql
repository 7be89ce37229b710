-- For a long history: a longer list from the latest events, less what older ones rule out.
BEGIN
  DECLARE oso_depth INT UNSIGNED DEFAULT $depth;
  DECLARE oso_is_long BOOLEAN;
  SELECT $is_long INTO oso_is_long;
  IF oso_is_long THEN
    SELECT $as_json FROM (
      $unfilled
    ) unfilled
    INTO oso_scored;
    IF JSON_VALID(oso_scored) THEN
      SELECT $as_json FROM ($scored) listed WHERE item_id NOT IN (
        $ruled_out
      )
      INTO oso_scored;
    END IF;
  END IF;
END;
