-- Changes to blobs and their references.
--
-- Every change runs at READ COMMITTED, as one statement, and first takes all of
-- its locks: entries, then refs or blobs, each kind at once and in order. So
-- changes don't deadlock, and what a change reads after that is current.

-- Returns those that are stored. A blob that arrives just after this isn't
-- locked, and so must count as absent.
CREATE FUNCTION lock_blobs(_digests bytea[]) RETURNS bytea[] LANGUAGE plpgsql AS $$
BEGIN
  RETURN ARRAY(SELECT digest FROM blobs WHERE digest = ANY (_digests) ORDER BY digest FOR UPDATE);
END $$;

CREATE FUNCTION present_in(_namespaces bytea[], _digests bytea[]) RETURNS bytea[]
LANGUAGE plpgsql AS $$
BEGIN
  RETURN ARRAY(
    SELECT DISTINCT digest FROM presences
    WHERE digest = ANY (_digests) AND array_position(_namespaces, namespace) IS NOT NULL);
END $$;

-- The next four take blobs that are locked.

CREATE FUNCTION extend_holds(
  _namespace bytea, _digests bytea[], _at_least_until bigint, _until bigint
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  _blobs bigint;
  _bytes bigint;
BEGIN
  WITH held AS (
    INSERT INTO presences AS p (referrers, held_until, digest, namespace)
    SELECT 0, _until, digest, _namespace FROM unnest(_digests) AS digest
    ON CONFLICT (digest, namespace) DO UPDATE SET held_until = _until
      WHERE p.held_until < _at_least_until
    RETURNING digest, xmax = 0 AS is_new)
  SELECT count(*), coalesce(sum(size_of(digest)), 0) INTO _blobs, _bytes FROM held WHERE is_new;
  PERFORM count_in_namespace(_namespace, 0, _blobs, _bytes);
END $$;

-- A digest counts as often as it is given.
CREATE FUNCTION refer(_namespace bytea, _digests bytea[], _ends_holds_until bigint)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  _blobs bigint;
  _bytes bigint;
BEGIN
  WITH referred AS (
    INSERT INTO presences AS p (referrers, held_until, digest, namespace)
    SELECT count(*), 0, digest, _namespace FROM unnest(_digests) AS digest GROUP BY digest
    ON CONFLICT (digest, namespace) DO UPDATE SET
      referrers = p.referrers + excluded.referrers,
      held_until = CASE WHEN p.held_until > _ends_holds_until THEN p.held_until ELSE 0 END
    RETURNING digest, xmax = 0 AS is_new)
  SELECT count(*), coalesce(sum(size_of(digest)), 0) INTO _blobs, _bytes FROM referred WHERE is_new;
  PERFORM count_in_namespace(_namespace, 0, _blobs, _bytes);
END $$;

CREATE TYPE reference AS (digest bytea, namespace bytea, hold_until bigint);

-- Returns the size of the blobs that now stay only for the holds given here.
CREATE FUNCTION release(_references reference[], _now bigint) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
  _lingering bigint;
BEGIN
  WITH changes AS (
    SELECT r.digest, r.namespace, p.referrers - r.count AS referrers,
      r.hold_until > greatest(p.held_until, _now) AS is_held, r.hold_until, p.held_until
    FROM (SELECT digest, namespace, count(*), max(hold_until) AS hold_until
          FROM unnest(_references) GROUP BY digest, namespace) AS r,
      LATERAL (SELECT * FROM presences
               WHERE digest = r.digest AND namespace = r.namespace OFFSET 0) AS p
  ), written AS (
    INSERT INTO presences (referrers, held_until, digest, namespace)
    SELECT referrers, CASE WHEN is_held THEN hold_until ELSE held_until END, digest, namespace
    FROM changes
    ON CONFLICT (digest, namespace) DO UPDATE SET
      referrers = excluded.referrers, held_until = excluded.held_until)
  SELECT coalesce(sum(size_of(digest)), 0) INTO _lingering
  FROM changes WHERE is_held AND referrers = 0;
  RETURN _lingering;
END $$;

-- Deletes those that nothing refers to or holds, and adds them to the removal.
CREATE FUNCTION drop_unneeded(_digests bytea[], _now bigint, INOUT _removal removal)
LANGUAGE plpgsql AS $$
DECLARE
  _lost record;
  _copies blobs[];
BEGIN
  -- The sum keeps the planner from using presences_expiring.
  FOR _lost IN
    WITH gone AS (
      DELETE FROM presences WHERE digest = ANY (_digests) AND expires + 0 <= _now
      RETURNING digest, namespace)
    SELECT namespace, count(*) AS blobs, sum(size_of(digest))::bigint AS bytes
    FROM gone GROUP BY namespace
  LOOP
    PERFORM count_in_namespace(_lost.namespace, 0, -_lost.blobs, -_lost.bytes);
    _removal.namespace_bytes := _removal.namespace_bytes + _lost.bytes;
  END LOOP;
  WITH gone AS (
    DELETE FROM blobs AS b WHERE digest = ANY (_digests)
      AND (SELECT true FROM presences WHERE digest = b.digest LIMIT 1) IS NULL
    RETURNING b AS copy)
  SELECT ARRAY(SELECT copy FROM gone) INTO _copies;
  _removal.blobs := cardinality(_copies);
  _removal.blob_bytes := (SELECT coalesce(sum(size_of(digest)), 0) FROM unnest(_copies));
  _removal.store_bytes := _removal.store_bytes + count_copies(_copies, -1);
  _removal.orphans := drop_copies(_copies);
END $$;

-- Deletes the bytes of those in the index, and returns the others as orphans.
CREATE FUNCTION drop_copies(_copies blobs[]) RETURNS bytea[] LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM small_blobs
  WHERE copy_id = ANY (ARRAY(SELECT copy_id FROM unnest(_copies) WHERE in_index));
  RETURN ARRAY(SELECT digest || int8send(copy_id) || int8send(packed_bytes)
               FROM unnest(_copies) WHERE NOT in_index);
END $$;

-- Takes each digest once. Returns orphans.
CREATE FUNCTION add_blobs(
  _namespace bytea, _digests bytea[], _in_index boolean[], _bytes bytea[], _copy_ids bigint[],
  _packed_bytes bigint[], _at_least_until bigint, _until bigint
) RETURNS bytea[] LANGUAGE plpgsql AS $$
DECLARE
  _offered blobs[];
  _added blobs[];
  _replacing blobs[];
  _replaced blobs[];
  _orphans bytea[] := '{}';
BEGIN
  _offered := ARRAY(
    SELECT ROW(CASE WHEN in_index THEN nextval('small_copy_ids') ELSE copy_id END,
               packed_bytes, in_index, digest)::blobs
    FROM unnest(_copy_ids, _packed_bytes, _in_index, _digests)
      AS given (copy_id, packed_bytes, in_index, digest));
  -- Each row is either added or locked.
  WITH added AS (
    INSERT INTO blobs AS b SELECT * FROM unnest(_offered) ORDER BY digest
    ON CONFLICT (digest) DO UPDATE SET copy_id = 0 WHERE false
    RETURNING b AS copy)
  SELECT ARRAY(SELECT copy FROM added) INTO _added;

  IF cardinality(_added) < cardinality(_offered) THEN
    SELECT array_agg(offered::blobs), array_agg(stored.copy) INTO _replacing, _replaced
    FROM unnest(_offered) AS offered,
      LATERAL (SELECT b AS copy, in_index, copy_id FROM blobs AS b
               WHERE digest = offered.digest OFFSET 0) AS stored
    WHERE offered.in_index <> stored.in_index
      OR (NOT offered.in_index AND offered.copy_id <> stored.copy_id);
  END IF;
  IF _replacing IS NOT NULL THEN
    -- In place: to those who wait for its lock, a deleted row is a lost blob.
    INSERT INTO blobs SELECT * FROM unnest(_replacing)
    ON CONFLICT (digest) DO UPDATE SET copy_id = excluded.copy_id,
      packed_bytes = excluded.packed_bytes, in_index = excluded.in_index;
    PERFORM count_copies(_replaced, -1);
    _orphans := drop_copies(_replaced);
    _added := _added || _replacing;
  END IF;

  INSERT INTO small_blobs
  SELECT stored.copy_id, given.bytes
  FROM unnest(_digests, _bytes, _in_index) AS given (digest, bytes, in_index),
    LATERAL (SELECT copy_id FROM blobs WHERE digest = given.digest OFFSET 0) AS stored
  WHERE given.in_index
  ON CONFLICT DO NOTHING;
  PERFORM count_copies(_added, 1);
  PERFORM extend_holds(_namespace, _digests, _at_least_until, _until);
  RETURN _orphans;
END $$;

-- Returns those that are present. Writes only for those not held long enough.
CREATE FUNCTION hold_blobs(
  _home bytea, _readable bytea[], _digests bytea[], _at_least_until bigint, _until bigint
) RETURNS bytea[] LANGUAGE plpgsql AS $$
DECLARE
  _held bytea[];
  _unheld bytea[];
BEGIN
  SELECT array_agg(digest) FILTER (WHERE is_held), array_agg(digest) FILTER (WHERE NOT is_held)
  INTO _held, _unheld
  FROM (SELECT digest, bool_or(namespace = _home AND held_until >= _at_least_until) AS is_held
        FROM presences
        WHERE digest = ANY (_digests) AND array_position(_readable, namespace) IS NOT NULL
        GROUP BY digest) AS present;
  IF _unheld IS NOT NULL THEN
    _unheld := present_in(_readable, lock_blobs(_unheld));
    PERFORM extend_holds(_home, _unheld, _at_least_until, _until);
  END IF;
  RETURN coalesce(_held || _unheld, '{}');
END $$;

-- Returns no row if no hold had ended.
CREATE FUNCTION expire_holds(_now bigint, _limit bigint) RETURNS SETOF removal
LANGUAGE plpgsql AS $$
DECLARE
  _due bytea[] := ARRAY(
    SELECT digest FROM presences WHERE expires <= _now ORDER BY expires LIMIT _limit);
BEGIN
  IF cardinality(_due) > 0 THEN
    RETURN NEXT drop_unneeded(lock_blobs(_due), _now, no_removal());
  END IF;
END $$;
