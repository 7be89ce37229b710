-- A step of oso_build: copies the ratings once, so that every later step sees the same ones.
CREATE PROCEDURE oso_copy_ratings(oso_user_limit BIGINT)
MODIFIES SQL DATA SQL SECURITY INVOKER
BEGIN
  DECLARE oso_concat_length BIGINT UNSIGNED DEFAULT @@SESSION.group_concat_max_len;
  DECLARE EXIT HANDLER FOR SQLEXCEPTION
  BEGIN
    SET SESSION group_concat_max_len = oso_concat_length;
    RESIGNAL;
  END;

  $check_lock
  CREATE TABLE oso_tmp_call_ratings (
    user_id $user_type NOT NULL,
    item_id $item_type NOT NULL,
    rating DECIMAL(14,4) NOT NULL,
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
  INSERT INTO oso_tmp_call_ratings (user_id, item_id, rating)
  SELECT user_id, item_id, rating FROM (
    $ratings
  ) current_ratings;
  COMMIT;

  SET SESSION group_concat_max_len = 1073741824;
  INSERT INTO oso_tmp_call_built_ratings (user_id, times, ratings)
  $packed;
  SET SESSION group_concat_max_len = oso_concat_length;

  DELETE oso_tmp_call_ratings
  FROM oso_tmp_call_built_ratings heavy JOIN oso_tmp_call_ratings USING (user_id)
  WHERE heavy.times > oso_user_limit;
  COMMIT;
END
