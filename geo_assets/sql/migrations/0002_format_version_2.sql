ALTER TABLE publication ADD COLUMN sha256 bytea, ADD COLUMN signature text;
COMMENT ON COLUMN publication.sha256 IS 'Of the archive, or of the marker of a folder or bucket.';
COMMENT ON COLUMN publication.signature IS 'The inode and times of a local archive when hashed.';

ALTER TABLE layer ADD COLUMN environment bytea;
COMMENT ON COLUMN layer.environment IS 'Of the library versions and datum grids when last observed.';

CREATE TABLE layer_health (
    layer text PRIMARY KEY,
    listing_seconds real NOT NULL DEFAULT 0,
    difference text,
    files_checked bigint NOT NULL DEFAULT 0,
    failed_at timestamptz,
    failure text,
    failing boolean NOT NULL DEFAULT false
);
COMMENT ON TABLE layer_health IS 'The latest poll and the latest failure. No tile depends on it.';
COMMENT ON COLUMN layer_health.difference IS 'Why the polled source is not the newest revision''s.';
COMMENT ON COLUMN layer_health.files_checked IS 'How far the polls have got through the files.';
COMMENT ON COLUMN layer_health.failing IS 'The layer has not been up to date since the failure.';

ALTER TABLE release ADD COLUMN staged boolean;
COMMENT ON COLUMN release.staged IS 'True if it may be served only once it has been approved.';

ALTER TABLE serving ADD COLUMN notifies boolean;
COMMENT ON COLUMN serving.notifies IS 'True if the command on_publish must be told of this move.';

CREATE TABLE review (
    layer text,
    release integer,
    approved boolean,
    decided_at timestamptz NOT NULL,
    actor text NOT NULL,
    reason text,
    PRIMARY KEY (layer, release, approved),
    FOREIGN KEY (layer, release) REFERENCES release
);
COMMENT ON TABLE review IS 'An approval or a rejection. An approval overrides a rejection.';
CALL make_append_only('review');

CREATE TABLE notification (
    layer text,
    since timestamptz,
    PRIMARY KEY (layer, since),
    FOREIGN KEY (layer, since) REFERENCES serving
);
COMMENT ON TABLE notification IS 'on_publish has been told of this move and of all earlier ones.';
CALL make_append_only('notification');

CREATE VIEW release_state AS
SELECT layer, number, released_at, CASE
    WHEN staged IS NOT TRUE THEN NULL
    WHEN verdict.approved THEN 'approved'
    WHEN NOT verdict.approved THEN 'rejected'
    ELSE 'staged'
END AS review
FROM release, LATERAL (
    SELECT bool_or(approved) AS approved FROM review
    WHERE (review.layer, review.release) = (release.layer, release.number)
) AS verdict;
COMMENT ON VIEW release_state IS 'The review is null for a release that needed no approval.';

-- Only the journal says who rolled back, and which watermark an earlier release had.
CREATE INDEX ON audit_log (layer, number) WHERE kind = 'rollback';
CREATE INDEX ON audit_log (layer, number) WHERE kind IN ('release', 'watermark');

CREATE VIEW decision AS
SELECT layer, CASE WHEN approved THEN 'approve' ELSE 'reject' END AS action,
    release, actor, decided_at, reason
FROM review
UNION ALL
SELECT layer, CASE WHEN (move ->> 'held')::boolean THEN 'rollback' ELSE 'resume' END,
    (move ->> 'release')::integer, parsed ->> 'actor', (move ->> 'since')::timestamptz,
    parsed ->> 'reason'
FROM (
    SELECT layer, convert_from(record, 'UTF8')::jsonb AS parsed FROM audit_log
    WHERE kind = 'rollback'
) AS rollback, jsonb_array_elements(parsed #> '{rows,serving}') AS move;
COMMENT ON VIEW decision IS 'Each approval, rejection, rollback and resume.';

CREATE FUNCTION watermark_before(layer_name text, moment timestamptz) RETURNS timestamptz
LANGUAGE sql STABLE STRICT
RETURN (
    SELECT (convert_from(record, 'UTF8')::jsonb ->> 'watermark')::timestamptz FROM audit_log
    WHERE layer = layer_name AND kind IN ('release', 'watermark')
        AND (convert_from(record, 'UTF8')::jsonb ->> 'advanced_at')::timestamptz < moment
    ORDER BY number DESC LIMIT 1
);

ALTER TABLE feature_version ADD COLUMN min_zoom smallint;
COMMENT ON COLUMN feature_version.min_zoom IS 'The zoom from which it is drawn. Null stands for 0.';
COMMENT ON COLUMN feature_version.key IS 'In a tileset, the sublayer, a slash and the key.';

CREATE TABLE scene_inventory (
    layer text,
    name text,
    part integer,
    basis bytea NOT NULL,
    entries bytea NOT NULL,
    PRIMARY KEY (layer, name, part)
);
ALTER TABLE scene_inventory ALTER COLUMN entries SET STORAGE EXTERNAL;
COMMENT ON TABLE scene_inventory IS 'A cache of the features in a file or a table, to spare reading it.';

CREATE TABLE pack (
    layer text,
    z smallint,
    x integer,
    y integer,
    digest bytea,
    added_at timestamptz NOT NULL,
    size bigint NOT NULL,
    keys bytea[] NOT NULL,
    sizes integer[][] NOT NULL,
    PRIMARY KEY (layer, z, x, y, digest)
);
ALTER TABLE pack ALTER COLUMN keys SET STORAGE EXTERNAL;
COMMENT ON TABLE pack IS 'An object in the store with tiles from Z/X/Y down to three zooms below.';
COMMENT ON COLUMN pack.sizes IS 'For each key, those of its tile, array and contributor map.';

CREATE VIEW packed_tile AS
SELECT layer, z, x, y, digest, added_at, held.*
FROM pack, unnest(keys, sizes[1:1][:], sizes[2:2][:], sizes[3:3][:])
    AS held (work_key, tiles, arrays, contributors);
COMMENT ON VIEW packed_tile IS 'The sizes of the objects that a pack has for a work key.';

CREATE TABLE shard (
    target text,
    z smallint,
    x integer,
    y integer,
    last_zoom smallint NOT NULL,
    layer text NOT NULL,
    release integer NOT NULL,
    low integer NOT NULL,
    high integer NOT NULL,
    tiles integer NOT NULL,
    sample integer[],
    is_new boolean NOT NULL,
    done boolean NOT NULL DEFAULT false,
    PRIMARY KEY (target, z, x, y)
);
COMMENT ON TABLE shard IS 'A block or an overview of a large release that is being published.';
COMMENT ON COLUMN shard.sample IS 'The address of one of its tiles, to see that it is still there.';
COMMENT ON COLUMN shard.is_new IS 'The target was empty, so no file is in the way.';

ALTER TABLE block ADD COLUMN checksum bigint;
COMMENT ON COLUMN block.checksum IS 'Of the work keys that were planned at its last commit.';

-- Each column of tiles and each version is looked up separately, so that the cost follows the size
-- of the block and not of the layer.
CREATE FUNCTION ledger_under(layer_name text, root_z integer, root_x integer, root_y integer)
RETURNS TABLE (
    z smallint, x integer, y integer, lost boolean, work_key bytea, source_digest bytea,
    sha256 bytea, size integer, valid_px_pct real, left_out integer, step_id uuid,
    inputs integer[], used integer[]
) LANGUAGE sql STABLE PARALLEL SAFE ROWS 1000 AS $$
    SELECT tile.z, tile.x, tile.y, tile.lost, version.*
    FROM generate_series(root_z, (SELECT max(z) FROM tile WHERE layer = layer_name)) AS zoom,
        generate_series(root_x << (zoom - root_z), ((root_x + 1) << (zoom - root_z)) - 1) AS col,
        LATERAL (
            SELECT * FROM tile
            WHERE (layer, z, x) = (layer_name, zoom, col)
                AND y >= root_y << (zoom - root_z) AND y < (root_y + 1) << (zoom - root_z)
            OFFSET 0
        ) AS tile,
        LATERAL (
            SELECT work_key, source_digest, sha256, size, valid_px_pct, left_out, step_id,
                inputs, coalesce(used, inputs) AS used
            FROM tile_version
            WHERE (layer, z, x, y, built_at) = (tile.layer, tile.z, tile.x, tile.y, tile.built_at)
            LIMIT 1
        ) AS version
$$;

-- This combines the first 8 bytes of each work key in a block.
CREATE FUNCTION ledger_checksum(layer_name text, root_z integer, root_x integer, root_y integer)
RETURNS bigint LANGUAGE sql STABLE PARALLEL SAFE COST 100000 AS $$
    SELECT coalesce(bit_xor(('x' || encode(substring(work_key FOR 8), 'hex'))::bit(64)::bigint), 0)
    FROM ledger_under(layer_name, root_z, root_x, root_y)
$$;

-- Every version that is not empty, with those of the given releases that contain it.
CREATE FUNCTION stored_versions(layer_name text, kept integer[])
RETURNS TABLE (
    z smallint, x integer, y integer, work_key bytea, sha256 bytea, size integer,
    valid_px_pct real, used integer, is_newest boolean, releases integer[],
    top_zoom smallint, format text, records_gaps boolean
) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT z, x, y, work_key, sha256, size, valid_px_pct, used, replaced_in IS NULL,
        ARRAY(
            SELECT number FROM unnest(kept) AS number
            WHERE number >= one.revision AND (replaced_in IS NULL OR number < replaced_in)
        ),
        top_zoom, format, records_gaps
    FROM (
        SELECT z, x, y, revision, work_key, sha256, size, valid_px_pct,
            cardinality(coalesce(used, inputs)) AS used,
            lead(revision) OVER (PARTITION BY z, x, y ORDER BY revision, built_at) AS replaced_in
        FROM tile_version WHERE layer = layer_name
    ) AS one
    JOIN (
        SELECT number AS revision, top_zoom, settings ->> 'format' AS format,
            settings ?| '{mask,composite}' AS records_gaps
        FROM revision JOIN recipe ON recipe.version = recipe_version WHERE layer = layer_name
        OFFSET 0
    ) AS made USING (revision)
    WHERE sha256 IS NOT NULL
$$;

-- A role has the same rights on each new table as it has on an old one of the same sort.
DO $$
DECLARE
    granted record;
BEGIN
    FOR granted IN
        SELECT added, privilege_type, grantee::regrole AS grantee
        FROM (
            VALUES ('layer_health', 'pending'), ('scene_inventory', 'pending'),
                ('pack', 'pending'), ('shard', 'pending'), ('packed_tile', 'tile_ledger'),
                ('review', 'release'), ('notification', 'release'),
                ('release_state', 'tile_ledger'), ('decision', 'tile_ledger')
        ) AS pair (added, model)
        JOIN pg_class ON oid = model::regclass, aclexplode(relacl) WHERE grantee <> 0
    LOOP
        EXECUTE format(
            'GRANT %s ON %I TO %s', granted.privilege_type, granted.added, granted.grantee
        );
    END LOOP;
END $$;

-- Make the partition of tile_version for a month, unless it exists.
CREATE OR REPLACE PROCEDURE make_month(moment timestamptz) LANGUAGE plpgsql SECURITY DEFINER
SET search_path = geo_assets, pg_temp SET timezone = 'UTC' AS $$
DECLARE
    month timestamptz := date_trunc('month', moment);
    part text := 'tile_version_' || to_char(month, 'YYYY_MM');
BEGIN
    IF to_regclass(part) IS NULL THEN
        -- The table is created apart and then attached, so this lock stops no reader or writer.
        LOCK tile_version IN SHARE UPDATE EXCLUSIVE MODE;
        IF to_regclass(part) IS NULL THEN
            EXECUTE format('CREATE TABLE %I (LIKE tile_version)', part);
            CALL make_append_only(part::regclass);
            EXECUTE format(
                'ALTER TABLE tile_version ATTACH PARTITION %I FOR VALUES FROM (%L) TO (%L)',
                part, month, month + interval '1 month'
            );
        END IF;
    END IF;
    -- Another session's new table is visible a moment before rows can be routed to it. That session
    -- holds its lock on the table until then.
    EXECUTE format('LOCK %I IN ACCESS SHARE MODE', part);
END $$;
