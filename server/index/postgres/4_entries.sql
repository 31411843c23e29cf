-- Changes to entries. 3_blobs.sql has the order of locks.

-- An absent entry is locked by a row that stands in, until tidy_states.
CREATE FUNCTION lock_entries(_ids bytea[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO entry_states (id) SELECT DISTINCT id FROM unnest(_ids) AS id ORDER BY id
  ON CONFLICT (id) DO UPDATE SET hits = 0 WHERE false;
END $$;

CREATE FUNCTION tidy_states(_ids bytea[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM entry_states WHERE id = ANY (_ids) AND NOT stored AND NOT pinned AND names = 0;
END $$;

-- All that removing these locked entries may touch. Which trees lose their last
-- entry can't be known before they are locked, so every child is included.
CREATE FUNCTION blobs_of(_ids bytea[]) RETURNS bytea[] LANGUAGE plpgsql AS $$
BEGIN
  RETURN ARRAY(
    SELECT unnest(blobs || trees) FROM entry_links WHERE id = ANY (_ids)
    UNION
    SELECT digests_in(children) FROM trees WHERE key = ANY (ARRAY(
      SELECT unnest(trees) || namespace_of(id) FROM entry_links WHERE id = ANY (_ids))));
END $$;

-- Removes stored entries, each given once, that are locked with their blobs.
-- Leaves the blobs to drop_unneeded.
CREATE FUNCTION unlink_entries(_ids bytea[], _holds bigint[], _now bigint, OUT _removal removal)
LANGUAGE plpgsql AS $$
DECLARE
  _references reference[];
  _trees reference[];
  _needs bytea[];
  _keys bytea[];
  _watches bytea[];
  _ended_trees bytea[];
  _parents bytea[] := '{}';
  _lost record;
BEGIN
  _removal := no_removal();
  _removal.entries := _ids;
  WITH leaving AS (
    SELECT l.*, namespace_of(l.id) AS namespace, hold FROM unnest(_ids, _holds) AS given (id, hold),
      LATERAL (SELECT * FROM entry_links WHERE id = given.id OFFSET 0) AS l)
  SELECT
    ARRAY(SELECT ROW(unnest(blobs || trees), namespace, hold)::reference FROM leaving),
    ARRAY(SELECT ROW(unnest(trees), namespace, hold)::reference FROM leaving),
    ARRAY(SELECT DISTINCT unnest(blobs || trees) || id FROM leaving),
    ARRAY(SELECT filed_under(id, key) FROM leaving, unnest(keys) AS key),
    ARRAY(SELECT watch_key(id, watch) FROM leaving, unnest(watches) AS watch)
  INTO _references, _trees, _needs, _keys, _watches;

  IF cardinality(_trees) > 0 THEN
    INSERT INTO trees AS t (entries, key)
    SELECT -count(*), digest || namespace FROM unnest(_trees) GROUP BY 2
    ON CONFLICT (key) DO UPDATE SET entries = t.entries + excluded.entries;
    WITH ended AS (
      SELECT r.*, t.children
      FROM (SELECT digest, namespace, max(hold_until) AS hold FROM unnest(_trees) GROUP BY 1, 2) AS r,
        LATERAL (SELECT children FROM trees
                 WHERE key = r.digest || r.namespace AND entries <= 0 OFFSET 0) AS t
    ), freed AS (
      SELECT child, digest, namespace, hold FROM ended, digests_in(children) AS child)
    SELECT _references || ARRAY(SELECT ROW(child, namespace, hold)::reference FROM freed),
      ARRAY(SELECT child || digest || namespace FROM freed),
      ARRAY(SELECT digest || namespace FROM ended)
    INTO _references, _parents, _ended_trees;
    DELETE FROM parents WHERE key = ANY (_parents);
    DELETE FROM trees WHERE key = ANY (_ended_trees);
  END IF;
  _removal.lingering_bytes := release(_references, _now);

  INSERT INTO watch_lists AS w (entries, key)
  SELECT -count(*), key FROM unnest(_watches) AS key GROUP BY key
  ON CONFLICT (key) DO UPDATE SET entries = w.entries + excluded.entries;
  DELETE FROM watch_lists WHERE key = ANY (_watches) AND entries <= 0;
  DELETE FROM needed_by WHERE key = ANY (_needs);
  DELETE FROM entry_keys WHERE key = ANY (_keys);
  DELETE FROM entry_links WHERE id = ANY (_ids);
  UPDATE entry_states SET stored = false WHERE id = ANY (_ids);
  FOR _lost IN
    WITH gone AS (DELETE FROM entries WHERE id = ANY (_ids) RETURNING id, length(encoded))
    SELECT namespace_of(id) AS namespace, count(*) AS entries, sum(length) AS bytes
    FROM gone GROUP BY 1
  LOOP
    PERFORM count_in_namespace(_lost.namespace, -_lost.entries, 0, -_lost.bytes);
    _removal.namespace_bytes := _removal.namespace_bytes + _lost.bytes;
  END LOOP;
  _removal.store_bytes := _removal.namespace_bytes + cardinality(_ids) * entry_row_bytes()
    + cardinality(_needs || _keys || _watches || _parents) * link_row_bytes();
  PERFORM count_in_store(-cardinality(_ids), 0, 0, -_removal.store_bytes);
END $$;

CREATE FUNCTION remove_entries(_given bytea[], _given_holds bigint[], _any boolean, _now bigint)
RETURNS removal LANGUAGE plpgsql AS $$
DECLARE
  _ids bytea[];
  _holds bigint[];
  _blobs bytea[];
  _removal removal := no_removal();
BEGIN
  PERFORM lock_entries(_given);
  IF _any THEN
    UPDATE entry_states SET pinned = false WHERE id = ANY (_given) AND pinned;
  END IF;
  SELECT array_agg(id ORDER BY place), array_agg(hold ORDER BY place) INTO _ids, _holds
  FROM (SELECT id, max(hold) AS hold, min(place) AS place
        FROM unnest(_given, _given_holds) WITH ORDINALITY AS g (id, hold, place)
        GROUP BY id) AS given,
    LATERAL (SELECT FROM entry_states WHERE id = given.id AND stored
             AND (_any OR (NOT pinned AND names = 0 AND kept_until <= _now)) OFFSET 0) AS state;
  IF _ids IS NOT NULL THEN
    _blobs := lock_blobs(blobs_of(_ids));
    _removal := drop_unneeded(_blobs, _now, unlink_entries(_ids, _holds, _now));
  END IF;
  PERFORM tidy_states(_given);
  RETURN _removal;
END $$;

-- Adds the rows that lead to an entry. Returns what they take.
CREATE FUNCTION link_entry(
  _id bytea, _needed bytea[], _keys bytea[], _watches bytea[], _published bigint
) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  _needs bigint;
BEGIN
  INSERT INTO needed_by SELECT DISTINCT digest || _id FROM unnest(_needed) AS digest;
  GET DIAGNOSTICS _needs = ROW_COUNT;
  INSERT INTO entry_keys SELECT filed_under(_id, key) FROM unnest(_keys) AS key;
  IF cardinality(_watches) > 0 THEN
    INSERT INTO watch_lists AS w
    SELECT 1, _published, watch_key(_id, watch) FROM unnest(_watches) AS watch
    ON CONFLICT (key) DO UPDATE SET entries = w.entries + 1, last_published = _published;
  END IF;
  RETURN (_needs + cardinality(_keys) + cardinality(_watches)) * link_row_bytes();
END $$;

-- Gives a stored entry the watches of a later publisher, up to a limit.
CREATE FUNCTION add_watches(
  _id bytea, _offered bytea[], _list bytea, _limit bigint, _published bigint,
  _ends_holds_until bigint
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  _links entry_links;
  _watches bytea[];
  _keys bytea[];
  _blobs bytea[];
BEGIN
  SELECT * INTO _links FROM entry_links WHERE id = _id;
  _watches := ARRAY(SELECT unnest(_offered) EXCEPT SELECT unnest(_links.watches)
                    LIMIT greatest(0, _limit - cardinality(_links.watches)));
  IF cardinality(_watches) = 0 THEN
    RETURN;
  END IF;
  _keys := ARRAY(SELECT 'w'::bytea || substr(unnest(_watches), 1, 32)
                 EXCEPT SELECT unnest(_links.keys));
  _blobs := ARRAY(SELECT _list EXCEPT SELECT unnest(_links.blobs || _links.trees));
  UPDATE entry_links
  SET blobs = blobs || _blobs, keys = keys || _keys, watches = watches || _watches
  WHERE id = _id;
  PERFORM refer(namespace_of(_id), _blobs, _ends_holds_until);
  PERFORM count_in_store(0, 0, 0, link_entry(_id, _blobs, _keys, _watches, _published));
END $$;

-- Counts an entry into its trees. Returns the children of those that had none.
CREATE FUNCTION adopt_trees(_namespace bytea, _trees bytea[], _children bytea[])
RETURNS bytea[] LANGUAGE plpgsql AS $$
DECLARE
  _adopted bytea[];
BEGIN
  WITH counted AS (
    INSERT INTO trees AS t
    SELECT 1, tree || _namespace, children FROM unnest(_trees, _children) AS given (tree, children)
    ON CONFLICT (key) DO UPDATE SET entries = t.entries + 1
    RETURNING *
  ), linked AS (
    INSERT INTO parents
    SELECT child || key FROM counted, digests_in(children) AS child WHERE entries = 1
    RETURNING key)
  SELECT ARRAY(SELECT substr(key, 1, 40) FROM linked) INTO _adopted;
  RETURN _adopted;
END $$;

CREATE FUNCTION add_entry(
  _id bytea, _readable bytea[], _encoded bytea, _created bigint, _cost bigint, _size_bytes bigint,
  _blobs bytea[], _trees bytea[], _children bytea[], _keys bytea[], _watches bytea[],
  _watch_list bytea[], _watch_limit bigint, _replaces bytea[], _hold_replaced_until bigint,
  _ends_holds_until bigint, OUT _existing bytea, OUT _missing bytea[]
) LANGUAGE plpgsql AS $$
DECLARE
  _home bytea := namespace_of(_id);
  _needed bytea[] := _watch_list;
  _old bytea[];
  _old_holds bigint[];
  _locked bytea[];
  _adopted bytea[] := '{}';
BEGIN
  -- See withdraw_blob.
  PERFORM pg_advisory_xact_lock_shared(2, 0);
  PERFORM lock_entries(_replaces || _id);
  IF _id <> ALL (_replaces) THEN
    SELECT encoded INTO _existing FROM entries WHERE id = _id;
  END IF;
  IF _existing IS NULL THEN
    _needed := _blobs || _trees || ARRAY(SELECT digests_in(c) FROM unnest(_children) AS c);
  END IF;
  IF cardinality(_replaces) > 0 THEN
    SELECT array_agg(id), array_agg(greatest(kept_until, _hold_replaced_until))
    INTO _old, _old_holds FROM entry_states WHERE id = ANY (_replaces) AND stored;
  END IF;
  _locked := lock_blobs(_needed || CASE WHEN _old IS NOT NULL THEN blobs_of(_old) END);
  _missing := ARRAY(SELECT unnest(_needed) EXCEPT SELECT unnest(present_in(_readable, _locked))
                    ORDER BY 1);
  IF cardinality(_missing) > 0 THEN
    _existing := NULL;
    PERFORM tidy_states(_replaces || _id);
    RETURN;
  END IF;

  IF _old IS NOT NULL THEN
    PERFORM unlink_entries(_old, _old_holds, 0);
  END IF;
  IF _existing IS NULL THEN
    IF cardinality(_trees) > 0 THEN
      _adopted := adopt_trees(_home, _trees, _children);
    END IF;
    PERFORM refer(_home, _blobs || _trees || _adopted, _ends_holds_until);
    INSERT INTO entries VALUES (_created, _cost, _id, _encoded);
    INSERT INTO entry_links VALUES (_id, _blobs, _trees, _keys, _watches);
    UPDATE entry_states SET stored = true, created = _created, cost = _cost,
      size_bytes = _size_bytes, last_used = _created, hits = 0, kept_until = 0, conflicts = 0
    WHERE id = _id;
    PERFORM count_in_namespace(_home, 1, 0, length(_encoded));
    PERFORM count_in_store(1, 0, 0,
      length(_encoded) + entry_row_bytes() + cardinality(_adopted) * link_row_bytes()
        + link_entry(_id, _blobs || _trees, _keys, _watches, _created));
  ELSIF cardinality(_watches) > 0 THEN
    PERFORM add_watches(_id, _watches, _watch_list[1], _watch_limit, _created, _ends_holds_until);
  END IF;
  IF cardinality(_replaces) > 0 THEN
    PERFORM tidy_states(_replaces);
  END IF;
END $$;

-- What follows `_prefix` in the rows of needed_by: entry ids.
CREATE FUNCTION referrers_of(_digest bytea, _prefix bytea) RETURNS SETOF bytea
LANGUAGE sql STABLE AS $$
  SELECT substr(key, 41) FROM needed_by
  WHERE key > _digest || _prefix AND key < _digest || _prefix || '\xff'::bytea OFFSET 0
$$;

CREATE FUNCTION withdraw_blob(_digest bytea, _in_index boolean, _copy_id bigint, _now bigint)
RETURNS removal LANGUAGE plpgsql AS $$
DECLARE
  _ids bytea[];
  _blobs bytea[];
  _removal removal := no_removal();
BEGIN
  PERFORM FROM blobs WHERE digest = _digest AND in_index = _in_index AND copy_id = _copy_id;
  IF NOT FOUND THEN
    RETURN _removal;
  END IF;
  -- Entries are locked before blobs, and only the blob's lock would keep a new
  -- entry from taking it. So publishing pauses for this rare change.
  PERFORM pg_advisory_xact_lock(2, 0);
  _ids := ARRAY(
    SELECT referrers_of(_digest, '')
    UNION
    SELECT found.id
    FROM (SELECT substr(key, 41, 40) AS tree, substr(key, 81) AS namespace FROM parents
          WHERE key > _digest AND key < substr(_digest, 1, 32) || int8send(size_of(_digest) + 1)
          OFFSET 0) AS parent,
      referrers_of(tree, namespace || '\x00'::bytea) AS found (id),
      LATERAL (SELECT FROM entry_links WHERE id = found.id AND tree = ANY (trees) OFFSET 0) AS link);
  PERFORM lock_entries(_ids);
  PERFORM tidy_states(_ids);
  _ids := ARRAY(SELECT id FROM entry_states WHERE id = ANY (_ids) AND stored);
  _blobs := lock_blobs(blobs_of(_ids) || _digest);
  PERFORM FROM blobs WHERE digest = _digest AND in_index = _in_index AND copy_id = _copy_id;
  IF NOT FOUND THEN
    RETURN _removal;
  END IF;
  _removal := unlink_entries(_ids, array_fill(0::bigint, ARRAY[cardinality(_ids)]), _now);
  PERFORM tidy_states(_ids);
  UPDATE presences SET held_until = 0 WHERE digest = _digest;
  RETURN drop_unneeded(_blobs, _now, _removal);
END $$;
