-- CALL oso_build() rebuilds and publishes oso_slope_one, with no Python. It keeps the learned
-- tables of the last `openslopeone build`. SET @oso_force = TRUE first to accept lost ratings.
CREATE PROCEDURE oso_build()
MODIFIES SQL DATA SQL SECURITY INVOKER
BEGIN
  DECLARE v_force BOOLEAN DEFAULT @oso_force IS TRUE;
  DECLARE v_lock_wait BIGINT DEFAULT @@SESSION.lock_wait_timeout;
  DECLARE v_strongest, v_automatic, v_bipolar, v_published BOOLEAN DEFAULT FALSE;
  DECLARE v_run, v_limit, v_ratings, v_users, v_items, v_deadline, v_first, v_last BIGINT;
  DECLARE v_least, v_most, v_peak_ratings, v_peak_users, v_peak_items DOUBLE;
  DECLARE v_total DECIMAL(30,4);
  DECLARE v_message TEXT CHARACTER SET utf8mb4;

  SET @oso_force = NULL;
  COMMIT;
  $check_layout
  -- A cancelled CALL runs no handler, so this connection may hold the lock still.
  IF NOT IS_USED_LOCK($lock) <=> CONNECTION_ID() THEN
    IF GET_LOCK($lock, 0) IS NOT TRUE THEN
      SET v_message = LEFT(CONCAT_WS(' ',
        'Another build is running: the lock is held by connection', IS_USED_LOCK($lock),
        (SELECT CONCAT('(', MAX(holder), ')') FROM oso_builds WHERE outcome = 'running')), 128);
      SIGNAL SQLSTATE '45075' SET MESSAGE_TEXT = v_message;
    END IF;
  END IF;

  BEGIN
    DECLARE EXIT HANDLER FOR SQLEXCEPTION
    BEGIN
      GET DIAGNOSTICS CONDITION 1 v_message = MESSAGE_TEXT;
      ROLLBACK;
      BEGIN
        DECLARE CONTINUE HANDLER FOR SQLEXCEPTION BEGIN END;
        CALL oso_drop_shadows();
        UPDATE oso_builds SET finished_at = UNIX_TIMESTAMP(), outcome = 'failed', error = v_message
        WHERE id = v_run;
        COMMIT;
      END;
      SET SESSION lock_wait_timeout = v_lock_wait;
      DO RELEASE_LOCK($lock);
      RESIGNAL;
    END;

    UPDATE oso_builds SET outcome = 'interrupted' WHERE outcome = 'running';
    INSERT INTO oso_builds (kind, holder, started_at, outcome)
    VALUES ('build', LEFT(CONCAT('CALL oso_build() from ', USER()), 255), UNIX_TIMESTAMP(), 'running');
    SET v_run = LAST_INSERT_ID();
    DELETE FROM oso_builds WHERE kind = 'build' AND id NOT IN (
      SELECT id FROM (SELECT id FROM oso_builds WHERE kind = 'build' ORDER BY id DESC LIMIT $kept_runs) kept
    );
    SELECT pairs <=> 'strongest', pairs IS NULL OR pairs_automatic, bipolar, max_user_ratings,
      scale_low, scale_high
    INTO v_strongest, v_automatic, v_bipolar, v_limit, v_least, v_most
    FROM oso_settings;
    COMMIT;
    IF v_strongest AND (v_bipolar OR NOT EXISTS (SELECT 1 FROM oso_model WHERE has_neighbors)) THEN
      SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
        'With pairs=strongest, run `openslopeone build` once first: it chooses the pairs.';
    END IF;

    CALL oso_drop_shadows();
    $create_shadows
    CALL oso_copy_ratings();
    IF v_least IS NULL AND $is_opinion THEN
      $accepted_range
      INTO v_least, v_most;
    END IF;
    IF v_least IS NULL OR NOT $is_opinion THEN
      SET v_least = -$max_rating, v_most = $max_rating;
    END IF;
    CALL oso_pack_ratings(v_limit, v_least, v_most);

    -- The same guard as in openslopeone/building/planning.py.
    SELECT COUNT(*), COUNT(DISTINCT user_id), COUNT(DISTINCT item_id), SUM(rating)
    INTO v_ratings, v_users, v_items, v_total FROM oso_tmp_call_ratings;
    SELECT COALESCE(MAX(GREATEST(ratings - theirs, peak_ratings * fading - theirs, 0)), 0),
      COALESCE(MAX(GREATEST(users - crawlers, peak_users * fading - crawlers, 0)), 0),
      COALESCE(MAX(GREATEST(items - theirs, peak_items * fading - theirs, 0)), 0)
    INTO v_peak_ratings, v_peak_users, v_peak_items
    FROM (
      SELECT *, POW(0.5, GREATEST(UNIX_TIMESTAMP() - built_at, 0) / $half_life) AS fading FROM oso_model
    ) earlier, (
      SELECT COUNT(*) AS crawlers, COALESCE(SUM(counted.times), 0) AS theirs
      FROM oso_tmp_call_built_ratings heavy JOIN oso_built_ratings counted USING (user_id)
      WHERE heavy.ratings IS NULL AND counted.ratings IS NOT NULL
    ) left_out
    WHERE NOT v_force;
    IF NOT v_force AND (2 * v_ratings < GREATEST(v_peak_ratings, 1) OR v_peak_ratings - v_ratings > $ordinary_loss AND (
      v_ratings < $least_share * v_peak_ratings OR v_users < $least_share * v_peak_users
      OR v_items < $least_share * v_peak_items
    )) THEN
      SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
        'The ratings are empty or partly gone, so the model was kept. To force it, SET @oso_force = TRUE.';
    END IF;

    IF v_strongest THEN
      INSERT INTO oso_tmp_call_wanted
      SELECT item_id1, item_id2 FROM oso_neighbors UNION SELECT item_id2, item_id1 FROM oso_neighbors;
    END IF;
    CALL oso_sum_pairs(v_strongest, v_bipolar, IF(v_automatic AND NOT v_strongest AND NOT v_bipolar, $most_pairs, NULL));

    -- Baselines are fitted as in Python: the items' means, the users' biases, the items' again.
    INSERT INTO oso_tmp_call_item_stats (item_id, times, liked, times_rank, liked_rank, baseline)
    WITH means AS (
      SELECT item_id, (SUM(rating) + $item_damping * v_total / v_ratings) / (COUNT(*) + $item_damping) AS mean
      FROM oso_tmp_call_ratings GROUP BY item_id
    ), biases AS (
      SELECT user_id, SUM(rating - mean) / (COUNT(*) + $user_damping) AS bias
      FROM oso_tmp_call_ratings JOIN means USING (item_id) GROUP BY user_id
    ), fresh AS (
      SELECT item_id, COUNT(*) AS times, SUM(rating * v_ratings >= IF($is_opinion, v_total, 0)) AS liked,
        (SUM(rating - bias) + $item_damping * v_total / v_ratings) / (COUNT(*) + $item_damping) AS baseline
      FROM oso_tmp_call_ratings JOIN biases USING (user_id) GROUP BY item_id
    )
    SELECT fresh.item_id, fresh.times, fresh.liked,
      ROW_NUMBER() OVER (ORDER BY fresh.times DESC, fresh.item_id),
      ROW_NUMBER() OVER (ORDER BY fresh.liked DESC, fresh.item_id),
      COALESCE(learned.baseline, ROUND(fresh.baseline, 6))
    FROM fresh
    LEFT JOIN oso_item_stats learned ON learned.item_id = fresh.item_id
      AND EXISTS (SELECT 1 FROM oso_model WHERE has_neighbors AND built_values = '$values');

    INSERT INTO oso_tmp_call_model (
      id, built_at, refreshed_at, built_values, has_all_pairs, has_bipolar, has_neighbors,
      user_limit, ratings, users, items, pair_rows, mean, lowest, highest,
      peak_ratings, peak_users, peak_items, least_accepted, most_accepted
    )
    SELECT 1, UNIX_TIMESTAMP(), UNIX_TIMESTAMP(), '$values', NOT v_strongest, v_bipolar,
      EXISTS (SELECT 1 FROM oso_model WHERE has_neighbors AND built_values = '$values'),
      v_limit, v_ratings, v_users, v_items, (SELECT COUNT(*) FROM oso_tmp_call_slope_one),
      COALESCE(AVG(rating * 1e0), 0), COALESCE(MIN(rating), 0), COALESCE(MAX(rating), 0),
      GREATEST(v_ratings, v_peak_ratings), GREATEST(v_users, v_peak_users), GREATEST(v_items, v_peak_items),
      v_least, v_most
    FROM oso_tmp_call_ratings;
    COMMIT;

    -- The live tables become the previous model, and the one before that goes.
    SET @oso_sql = CONCAT('RENAME TABLE ', CONCAT_WS(', ',
      $retire_previous,
      '$renames'
    ));
    PREPARE oso_swap FROM @oso_sql;
    -- Readers queue behind a waiting RENAME, so it waits a second at a time.
    SET v_deadline = UNIX_TIMESTAMP() + COALESCE(@oso_lock_timeout, $lock_timeout);
    SET SESSION lock_wait_timeout = 1;
    WHILE NOT v_published DO
      BEGIN
        DECLARE EXIT HANDLER FOR 1205, 1213 DO SLEEP(1);
        EXECUTE oso_swap;
        SET v_published = TRUE;
      END;
      IF NOT v_published AND UNIX_TIMESTAMP() >= v_deadline THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
          'Gave up: a transaction left open elsewhere holds one of the oso_ tables. The model was kept.';
      END IF;
    END WHILE;
    SET SESSION lock_wait_timeout = v_lock_wait;
    DEALLOCATE PREPARE oso_swap;

    CALL oso_drop_shadows();
    -- Old shown lists go as in openslopeone/history/erase.py.
    REPEAT
      SELECT MIN(id), MAX(id) INTO v_first, v_last
      FROM (SELECT id, shown_at FROM oso_shown ORDER BY id LIMIT $rows_at_once) oldest
      WHERE shown_at < UNIX_TIMESTAMP() - $keep;
      DELETE FROM oso_shown WHERE id BETWEEN v_first AND v_last AND shown_at < UNIX_TIMESTAMP() - $keep;
      COMMIT;
    UNTIL v_first IS NULL END REPEAT;
    UPDATE oso_settings SET pairs = 'all', pairs_automatic = TRUE WHERE pairs IS NULL;
    UPDATE oso_builds SET finished_at = UNIX_TIMESTAMP(), outcome = 'ok' WHERE id = v_run;
    COMMIT;
  END;
  DO RELEASE_LOCK($lock);
END
