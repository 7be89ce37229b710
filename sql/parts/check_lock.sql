-- The steps of a build share tables with fixed names, which only the lock's holder may touch.
IF NOT IS_USED_LOCK($lock) <=> CONNECTION_ID() THEN
  SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'This is one step of a build. CALL oso_build() instead.';
END IF;
