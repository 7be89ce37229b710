-- A procedure's text depends on the ratings table, the id types and `values`.
IF NOT EXISTS (SELECT 1 FROM oso_settings WHERE SHA2(layout, 256) = '$digest') THEN
  SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
    'This procedure is out of date. Run `openslopeone migrate` as an account that may create routines.';
END IF;
