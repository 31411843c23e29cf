-- What daemons know of each other. A notification on the channel `hasrun` is,
-- in hexadecimal: its sender, and then nothing if a setting changed, or an
-- ending and a lease's name, or only an ending if any lease may have changed.

CREATE FUNCTION now_micros() RETURNS bigint LANGUAGE sql AS $$
  SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint
$$;

CREATE FUNCTION announce(_daemon bigint, _news bytea) RETURNS void LANGUAGE sql AS $$
  SELECT pg_notify('hasrun', encode(int8send(_daemon) || _news, 'hex'))
$$;

-- For changes that a crash of the database may forget.
CREATE FUNCTION skip_sync() RETURNS text LANGUAGE sql AS $$
  SELECT set_config('synchronous_commit', 'off', true)
$$;

CREATE FUNCTION write_setting(_key bytea, _value bytea) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  UPDATE settings_version SET version = version + 1 WHERE version >= 0;
  DELETE FROM settings WHERE key = _key;
  INSERT INTO settings SELECT _key, _value WHERE _value IS NOT NULL;
  PERFORM announce(0, '');
END $$;

-- Keeps a daemon and its turns alive. Says whether it had been taken for dead.
CREATE FUNCTION heartbeat(
  _daemon bigint, _life bigint, _loaded_version bigint, _chores bytea[],
  OUT _now bigint, OUT _version bigint, OUT _is_new boolean
) LANGUAGE plpgsql AS $$
BEGIN
  PERFORM skip_sync();
  -- Either a setting is written first, and is seen here, or its writer later
  -- sees this daemon alive, and waits for it.
  SELECT version INTO _version FROM settings_version WHERE version >= 0 FOR SHARE;
  _now := now_micros();
  INSERT INTO daemons VALUES (_daemon, _now + _life, _loaded_version)
  ON CONFLICT (id) DO UPDATE SET expires = _now + _life, settings_version = _loaded_version
  RETURNING xmax = 0 INTO _is_new;
  UPDATE turns SET expires = _now + _life WHERE chore = ANY (_chores) AND daemon = _daemon;
END $$;

CREATE FUNCTION bury_dead_daemons() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM skip_sync();
  DELETE FROM daemons WHERE expires < now_micros();
  -- One step for each owner, however many leases it has.
  DELETE FROM leases WHERE daemon = ANY (ARRAY(
    WITH RECURSIVE owners (id) AS (
      SELECT min(daemon) FROM leases
      UNION ALL
      SELECT (SELECT min(daemon) FROM leases WHERE daemon > id) FROM owners WHERE id IS NOT NULL)
    SELECT id FROM owners EXCEPT SELECT id FROM daemons));
  IF FOUND THEN
    PERFORM announce(0, '\x00');
  END IF;
END $$;

CREATE FUNCTION take_turn(_daemon bigint, _chore bytea, _life bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
  PERFORM skip_sync();
  INSERT INTO turns AS t VALUES (_daemon, now_micros() + _life, _chore)
  ON CONFLICT (chore) DO UPDATE SET daemon = _daemon, expires = excluded.expires
    WHERE t.daemon = _daemon OR t.expires < now_micros();
  RETURN FOUND;
END $$;

CREATE FUNCTION end_turn(_daemon bigint, _chore bytea) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM skip_sync();
  DELETE FROM turns WHERE chore = _chore AND daemon = _daemon;
END $$;

-- Returns a row for each bid whose lease has an owner, and another daemon's
-- description. The kinds are LeaseBid's.
CREATE FUNCTION bid_for_leases(_daemon bigint, _names bytea[], _kinds bytea[], _descriptions bytea[])
RETURNS TABLE (_place bigint, _other bytea) LANGUAGE plpgsql AS $$
DECLARE
  _seized bytea[] := ARRAY(
    SELECT name FROM unnest(_names, _kinds) AS bid (name, kind) WHERE kind = 's');
  _changed bytea[];
BEGIN
  -- Synced, or after a crash a waiter's daemon could take a lease that is in use.
  WITH changed AS (
    INSERT INTO leases AS l
    SELECT _daemon, name, description
    FROM unnest(_names, _kinds, _descriptions) AS bid (name, kind, description)
    WHERE kind <> 'w' ORDER BY name
    ON CONFLICT (name) DO UPDATE SET daemon = _daemon, description = excluded.description
      WHERE CASE WHEN l.daemon = _daemon THEN l.description <> excluded.description
                 ELSE l.name = ANY (_seized) END
    RETURNING name)
  SELECT array_agg(name) INTO _changed FROM changed;
  PERFORM announce(_daemon, '\x00'::bytea || name) FROM unnest(_changed) AS name;
  RETURN QUERY
    SELECT place - 1, CASE WHEN daemon <> _daemon THEN description END
    FROM unnest(_names) WITH ORDINALITY AS bid (name, place),
      LATERAL (SELECT * FROM leases WHERE name = bid.name OFFSET 0) AS owned;
END $$;

CREATE FUNCTION release_leases(_daemon bigint, _names bytea[], _endings bytea[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  _news bytea[];
BEGIN
  PERFORM skip_sync();
  WITH ended AS (
    SELECT name, ending
    FROM (SELECT * FROM unnest(_names, _endings) AS g (name, ending) ORDER BY name OFFSET 0) AS given,
      LATERAL (SELECT FROM leases WHERE name = given.name
               AND (daemon = _daemon OR ending <> '\x00') FOR UPDATE) AS owned
  ), gone AS (
    DELETE FROM leases WHERE name = ANY (ARRAY(SELECT name FROM ended)))
  SELECT array_agg(ending || name) INTO _news FROM ended;
  PERFORM announce(_daemon, news) FROM unnest(_news) AS news;
END $$;
