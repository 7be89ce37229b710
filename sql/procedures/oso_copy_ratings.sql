-- A step of oso_build: copies the ratings once, so that every later step sees the same ones.
CREATE PROCEDURE oso_copy_ratings()
MODIFIES SQL DATA SQL SECURITY INVOKER
BEGIN
  $check_lock
  CREATE TABLE oso_tmp_call_ratings (
    user_id $user_type NOT NULL,
    item_id $item_type NOT NULL,
    rating DECIMAL(14,4) NOT NULL,
    rated_at DOUBLE,
    PRIMARY KEY (user_id, item_id)
  ) ENGINE = InnoDB;
  CREATE TABLE oso_tmp_call_wanted (
    item_id1 $item_type NOT NULL,
    item_id2 $item_type NOT NULL,
    PRIMARY KEY (item_id1, item_id2)
  ) ENGINE = InnoDB;

  -- Under REPEATABLE READ, INSERT .. SELECT would block the site's writers.
  SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
  START TRANSACTION;
  -- IGNORE, so that a time that cannot be read is no time, as it is in a plain SELECT.
  -- With a lower max_sort_length, MariaDB would take two long ids for one.
  /*M! SET STATEMENT max_sort_length = 1024 FOR */
  INSERT IGNORE INTO oso_tmp_call_ratings (user_id, item_id, rating, rated_at)
  SELECT user_id, item_id, rating, rated_at FROM (
    $ratings
  ) current_ratings;
  COMMIT;
END
