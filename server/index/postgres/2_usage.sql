-- Keeping the totals.

-- About what rows take, with their indexes: those of an entry or a blob, and
-- one that links two things.
CREATE FUNCTION entry_row_bytes() RETURNS bigint LANGUAGE sql IMMUTABLE AS 'SELECT 1050::bigint';
CREATE FUNCTION blob_row_bytes() RETURNS bigint LANGUAGE sql IMMUTABLE AS 'SELECT 500::bigint';
CREATE FUNCTION link_row_bytes() RETURNS bigint LANGUAGE sql IMMUTABLE AS 'SELECT 300::bigint';

-- What a change removed, as in records.h.
CREATE TYPE removal AS (
  entries bytea[],
  blobs bigint,
  blob_bytes bigint,
  store_bytes bigint,
  namespace_bytes bigint,
  lingering_bytes bigint,
  -- digest, copy id, packed size
  orphans bytea[]
);
CREATE FUNCTION no_removal() RETURNS removal LANGUAGE sql IMMUTABLE AS $$
  SELECT ROW('{}', 0, 0, 0, 0, 0, '{}')::removal
$$;

-- Advisory locks of the class 1 are slots. This never waits.
CREATE FUNCTION usage_slot() RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
  slot integer := 0;
BEGIN
  WHILE NOT pg_try_advisory_xact_lock(1, slot) LOOP
    slot := slot + 1;
  END LOOP;
  RETURN slot;
END $$;

CREATE FUNCTION count_in_store(
  _entries bigint, _blobs bigint, _blob_store_bytes bigint, _index_bytes bigint
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF _entries = 0 AND _blobs = 0 AND _blob_store_bytes = 0 AND _index_bytes = 0 THEN
    RETURN;
  END IF;
  INSERT INTO store_usage AS u
  VALUES (_entries, _blobs, _blob_store_bytes, _index_bytes, usage_slot())
  ON CONFLICT (slot) DO UPDATE SET
    entries = u.entries + _entries,
    blobs = u.blobs + _blobs,
    blob_store_bytes = u.blob_store_bytes + _blob_store_bytes,
    index_bytes = u.index_bytes + _index_bytes;
END $$;

CREATE FUNCTION count_in_namespace(
  _namespace bytea, _entries bigint, _blobs bigint, _size_bytes bigint
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF _entries = 0 AND _blobs = 0 AND _size_bytes = 0 THEN
    RETURN;
  END IF;
  INSERT INTO namespace_usage AS u
  VALUES (_entries, _blobs, _size_bytes, usage_slot(), _namespace)
  ON CONFLICT (namespace, slot) DO UPDATE SET
    entries = u.entries + _entries,
    blobs = u.blobs + _blobs,
    size_bytes = u.size_bytes + _size_bytes;
END $$;

-- Counts copies in, or with a sign of -1 out. Returns what they take.
CREATE FUNCTION count_copies(_copies blobs[], _sign integer) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
  _count bigint := cardinality(_copies);
  _outside bigint;
  _inside bigint;
BEGIN
  SELECT
    coalesce(sum((coalesce(nullif(packed_bytes, 0), size_of(digest)) + 4095) / 4096 * 4096)
      FILTER (WHERE NOT in_index), 0),
    coalesce(sum(size_of(digest)) FILTER (WHERE in_index), 0) + _count * blob_row_bytes()
  INTO _outside, _inside FROM unnest(_copies);
  PERFORM count_in_store(0, _sign * _count, _sign * _outside, _sign * _inside);
  RETURN _outside + _inside;
END $$;
