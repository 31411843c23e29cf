-- Use, pins and refs. 3_blobs.sql has the order of locks.

CREATE FUNCTION record_uses(_ids bytea[], _hits bigint[], _last_used bigint[], _keep_until bigint[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO entry_states AS s (id, hits, last_used, kept_until)
  SELECT given.*
  FROM (SELECT * FROM unnest(_ids, _hits, _last_used, _keep_until) AS g (id, hits, used, kept)
        ORDER BY id OFFSET 0) AS given,
    LATERAL (SELECT FROM entry_states WHERE id = given.id AND stored FOR UPDATE) AS locked
  ON CONFLICT (id) DO UPDATE SET
    hits = s.hits + excluded.hits,
    last_used = greatest(s.last_used, excluded.last_used),
    kept_until = greatest(s.kept_until, excluded.kept_until);
END $$;

CREATE FUNCTION set_pinned(_ids bytea[], _pinned boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM lock_entries(_ids);
  UPDATE entry_states SET pinned = _pinned AND (stored OR pinned) WHERE id = ANY (_ids);
  PERFORM tidy_states(_ids);
END $$;

CREATE FUNCTION record_conflict(_id bytea, _key bytea) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  _conflicts bigint;
BEGIN
  UPDATE entry_states SET conflicts = conflicts + 1 WHERE id = _id AND stored
  RETURNING conflicts INTO _conflicts;
  IF _conflicts = 1 THEN
    UPDATE entry_links SET keys = keys || _key WHERE id = _id;
    PERFORM count_in_store(0, 0, 0, link_entry(_id, '{}', ARRAY[_key], '{}', 0));
  END IF;
END $$;

-- A ref that is to be absent, or to go, has a null value. `_ids` gain `_names`.
-- Returns the key of a ref that isn't as expected, and then changes nothing.
CREATE FUNCTION swap_refs(
  _namespace bytea, _keys bytea[], _old_fingerprints bytea[], _old_values bytea[],
  _fingerprints bytea[], _values bytea[], _ids bytea[], _names bigint[]
) RETURNS bytea LANGUAGE plpgsql AS $$
DECLARE
  _changed bytea;
  _bytes bigint;
BEGIN
  PERFORM lock_entries(_ids);
  INSERT INTO refs (key) SELECT key FROM unnest(_keys) AS key ORDER BY key
  ON CONFLICT (key) DO UPDATE SET value = NULL WHERE false;
  SELECT given.key INTO _changed
  FROM unnest(_keys, _old_fingerprints, _old_values) AS given (key, fingerprint, value),
    LATERAL (SELECT * FROM refs WHERE key = given.key OFFSET 0) AS stored
  WHERE (given.fingerprint, given.value) IS DISTINCT FROM (stored.fingerprint, stored.value)
  LIMIT 1;
  IF _changed IS NULL THEN
    INSERT INTO refs SELECT * FROM unnest(_keys, _fingerprints, _values)
    ON CONFLICT (key) DO UPDATE SET fingerprint = excluded.fingerprint, value = excluded.value;
    INSERT INTO entry_states AS s (id, names)
    SELECT id, sum(names) FROM unnest(_ids, _names) AS given (id, names) GROUP BY id
    ON CONFLICT (id) DO UPDATE SET names = s.names + excluded.names;
    SELECT coalesce(sum(
      coalesce(2 * length(key) + length(value) + link_row_bytes() / 2, 0)
        - coalesce(2 * length(key) + length(old_value) + link_row_bytes() / 2, 0)), 0)
    INTO _bytes FROM unnest(_keys, _values, _old_values) AS given (key, value, old_value);
    PERFORM count_in_namespace(_namespace, 0, 0, _bytes);
    PERFORM count_in_store(0, 0, 0, _bytes);
  END IF;
  DELETE FROM refs WHERE key = ANY (_keys) AND value IS NULL;
  PERFORM tidy_states(_ids);
  RETURN _changed;
END $$;
