-- The tables of the PostgreSQL index. docs/cluster.md explains them.
--
-- A change to any of these files needs a new kSchemaVersion in schema.cc.
--
-- Times and durations are microseconds. All else is bytea, so that neither the
-- database's encoding nor its collation matters:
--   digest    32 bytes of hash, 8 of size
--   entry id  namespace, NUL, key space, fingerprint
--   entry key role, 32 bytes
--   watch     32 bytes of key, the list's digest
--
-- Keys are joined into one column. Statements then reach rows only by `= ANY`,
-- by LATERAL with OFFSET 0 or by ON CONFLICT, whose plans stay right however
-- fast a table outgrows its statistics. An INSERT that always conflicts is how
-- many rows are updated, each with a value of its own.

-- All that a lookup reads. Never updated.
CREATE TABLE entries (
  created bigint NOT NULL,
  cost bigint NOT NULL,
  id bytea PRIMARY KEY,
  encoded bytea NOT NULL
) WITH (toast_tuple_target = 8160);
ALTER TABLE entries ALTER encoded SET STORAGE EXTERNAL;

-- A row is its entry's lock. It outlives an entry that is pinned or named, so
-- that the protection is back when the entry is.
CREATE TABLE entry_states (
  created bigint NOT NULL DEFAULT 0,
  cost bigint NOT NULL DEFAULT 0,
  size_bytes bigint NOT NULL DEFAULT 0,
  last_used bigint NOT NULL DEFAULT 0,
  hits bigint NOT NULL DEFAULT 0,
  kept_until bigint NOT NULL DEFAULT 0,
  names bigint NOT NULL DEFAULT 0,
  conflicts bigint NOT NULL DEFAULT 0,
  pinned boolean NOT NULL DEFAULT false,
  stored boolean NOT NULL DEFAULT false,
  id bytea PRIMARY KEY
) WITH (fillfactor = 85);

-- All that has to be undone when an entry goes.
CREATE TABLE entry_links (
  id bytea PRIMARY KEY,
  blobs bytea[] NOT NULL,
  trees bytea[] NOT NULL,
  keys bytea[] NOT NULL,
  watches bytea[] NOT NULL
);

-- namespace, NUL, key space, entry key, fingerprint
CREATE TABLE entry_keys (key bytea PRIMARY KEY);
-- digest, entry id
CREATE TABLE needed_by (key bytea PRIMARY KEY);
-- child's digest, tree's digest, namespace
CREATE TABLE parents (key bytea PRIMARY KEY);

CREATE TABLE watch_lists (
  entries bigint NOT NULL,
  last_published bigint NOT NULL DEFAULT 0,
  -- namespace, NUL, watch
  key bytea PRIMARY KEY
);

-- A row is also the lock of the blob's rows in presences, trees and
-- watch_lists.
CREATE TABLE blobs (
  copy_id bigint NOT NULL,
  packed_bytes bigint NOT NULL,
  in_index boolean NOT NULL,
  digest bytea PRIMARY KEY
);

CREATE SEQUENCE small_copy_ids;
CREATE TABLE small_blobs (copy_id bigint PRIMARY KEY, bytes bytea NOT NULL);
ALTER TABLE small_blobs ALTER bytes SET STORAGE EXTERNAL;

CREATE TABLE presences (
  referrers bigint NOT NULL,
  held_until bigint NOT NULL,
  -- An index on this changes only with the first reference and the last.
  expires bigint GENERATED ALWAYS AS
    (CASE WHEN referrers <= 0 THEN held_until END) STORED,
  digest bytea,
  namespace bytea,
  PRIMARY KEY (digest, namespace)
) WITH (fillfactor = 90);
CREATE INDEX presences_expiring ON presences (expires) WHERE expires IS NOT NULL;

-- A tree refers to its children once, however many entries have it.
CREATE TABLE trees (
  entries bigint NOT NULL,
  -- digest, namespace
  key bytea PRIMARY KEY,
  -- Digests, end to end.
  children bytea NOT NULL DEFAULT ''
);
ALTER TABLE trees ALTER children SET STORAGE EXTERNAL;

CREATE TABLE refs (
  -- namespace, NUL, name
  key bytea PRIMARY KEY,
  fingerprint bytea,
  -- Null only in a row that stands in as a lock.
  value bytea
);

-- Usage is the sum over slots. A transaction has its slot to itself, so nobody
-- queues for a total.
CREATE TABLE store_usage (
  entries bigint NOT NULL,
  blobs bigint NOT NULL,
  blob_store_bytes bigint NOT NULL,
  index_bytes bigint NOT NULL,
  slot integer PRIMARY KEY
) WITH (fillfactor = 10);
CREATE TABLE namespace_usage (
  entries bigint NOT NULL,
  blobs bigint NOT NULL,
  size_bytes bigint NOT NULL,
  slot integer,
  namespace bytea,
  PRIMARY KEY (namespace, slot)
) WITH (fillfactor = 30);

-- SettingsTable, key
CREATE TABLE settings (key bytea PRIMARY KEY, value bytea NOT NULL);
CREATE TABLE settings_version (version bigint PRIMARY KEY);
INSERT INTO settings_version VALUES (0);

CREATE TABLE daemons (
  id bigint PRIMARY KEY,
  expires bigint NOT NULL,
  -- What it has loaded.
  settings_version bigint NOT NULL
);
CREATE TABLE turns (
  daemon bigint NOT NULL,
  expires bigint NOT NULL,
  chore bytea PRIMARY KEY
);
CREATE TABLE leases (
  daemon bigint NOT NULL,
  -- namespace, NUL, key
  name bytea PRIMARY KEY,
  description bytea NOT NULL
);
CREATE INDEX leases_by_daemon ON leases (daemon);
CREATE TABLE lingering (
  until bigint NOT NULL,
  size_bytes bigint NOT NULL,
  account bytea NOT NULL
);
CREATE INDEX lingering_by_end ON lingering (until);

CREATE FUNCTION size_of(digest bytea) RETURNS bigint LANGUAGE sql STABLE AS $$
  SELECT ('x' || encode(substr(digest, 33), 'hex'))::bit(64)::bigint
$$;
CREATE FUNCTION namespace_of(id bytea) RETURNS bytea LANGUAGE sql IMMUTABLE AS $$
  SELECT substr(id, 1, length(id) - 34)
$$;
-- An entry id with something put before its fingerprint.
CREATE FUNCTION filed_under(id bytea, heading bytea) RETURNS bytea
LANGUAGE sql IMMUTABLE AS $$
  SELECT substr(id, 1, length(id) - 32) || heading || substr(id, length(id) - 31)
$$;
CREATE FUNCTION watch_key(id bytea, watch bytea) RETURNS bytea
LANGUAGE sql IMMUTABLE AS $$
  SELECT substr(id, 1, length(id) - 33) || watch
$$;
-- The concatenation fetches a large value once, rather than for each digest.
CREATE FUNCTION digests_in(packed bytea) RETURNS SETOF bytea
LANGUAGE sql IMMUTABLE AS $$
  SELECT substr(whole, first, 40)
  FROM (SELECT packed || ''::bytea AS whole OFFSET 0) AS fetched,
    generate_series(1, length(whole), 40) AS first
$$;

CREATE INDEX entries_newest_first ON entries (filed_under(id, int8send(~created)));
