-- Digests are SHA-256 as bytea. Extents are in longitude and latitude, split at the antimeridian.

CREATE TABLE geo_assets.schema_migration (
    number integer PRIMARY KEY,
    applied_at timestamptz NOT NULL DEFAULT now()
);

-- Lineage, append-only ---------------------------------------------------------------------------

CREATE TABLE source (
    id uuid PRIMARY KEY,
    uri text NOT NULL,
    item_uri text,
    media_type text NOT NULL,
    sha256 bytea NOT NULL CHECK (length(sha256) = 32),
    extent geometry(MultiPolygon, 4326),
    native_srid integer,
    modified_at timestamptz,
    acquired_at timestamptz,
    ingested_at timestamptz NOT NULL,
    supersedes uuid REFERENCES source
);
CREATE INDEX ON source (sha256);
CREATE INDEX ON source USING hash (uri);
CREATE INDEX ON source USING gist (extent);
CREATE INDEX ON source USING brin (ingested_at);
CREATE INDEX ON source (coalesce(acquired_at, modified_at));
CREATE INDEX ON source (supersedes) WHERE supersedes IS NOT NULL;
COMMENT ON TABLE source IS 'One content at one URI, as it came from outside.';

CREATE TABLE process_step (
    id uuid PRIMARY KEY,
    algorithm text NOT NULL,
    version text NOT NULL,
    parameters jsonb NOT NULL,
    actor text NOT NULL,
    run_id text,
    performed_at timestamptz NOT NULL
);
CREATE INDEX ON process_step USING gin (parameters jsonb_path_ops);
CREATE INDEX ON process_step USING brin (performed_at);
COMMENT ON TABLE process_step IS 'One transformation, such as the build of a block.';

CREATE TABLE dataset (
    id uuid PRIMARY KEY,
    label text NOT NULL,
    step_id uuid NOT NULL UNIQUE REFERENCES process_step,
    layer text,
    uri text NOT NULL,
    media_type text NOT NULL,
    sha256 bytea NOT NULL CHECK (length(sha256) = 32),
    extent geometry(MultiPolygon, 4326),
    native_srid integer,
    modified_at timestamptz,
    acquired_at timestamptz,
    supersedes uuid REFERENCES dataset
);
CREATE INDEX ON dataset (sha256);
CREATE INDEX ON dataset USING hash (uri);
CREATE INDEX ON dataset USING gist (extent);
CREATE INDEX ON dataset (coalesce(acquired_at, modified_at));
CREATE INDEX ON dataset (supersedes) WHERE supersedes IS NOT NULL;
COMMENT ON TABLE dataset IS 'The product of a step. With a layer, it is a manifest of tiles.';

CREATE TABLE step_input (
    step_id uuid REFERENCES process_step,
    number integer,
    source_id uuid REFERENCES source,
    dataset_id uuid REFERENCES dataset,
    role text NOT NULL CHECK (role IN ('primary', 'reference')),
    PRIMARY KEY (step_id, number),
    CHECK (num_nonnulls(source_id, dataset_id) = 1)
);
CREATE INDEX ON step_input (source_id);
CREATE INDEX ON step_input (dataset_id);

CREATE TABLE audit_log (
    number bigint PRIMARY KEY,
    kind text NOT NULL,
    layer text,
    record bytea NOT NULL,
    previous_hash bytea NOT NULL UNIQUE,
    hash bytea NOT NULL
);
CREATE INDEX ON audit_log (layer, number) WHERE kind = 'release';
COMMENT ON TABLE audit_log IS 'The journal: hash = SHA-256(previous_hash || record).';

-- History, append-only ---------------------------------------------------------------------------

CREATE TABLE recipe (
    version bytea PRIMARY KEY,
    settings jsonb NOT NULL
);

CREATE TABLE revision (
    layer text,
    number integer,
    recipe_version bytea NOT NULL REFERENCES recipe,
    min_zoom smallint NOT NULL,
    top_zoom smallint NOT NULL,
    block_zoom smallint NOT NULL,
    mosaic_order text NOT NULL,
    observed_at timestamptz NOT NULL,
    actor text NOT NULL,
    run_id text,
    PRIMARY KEY (layer, number)
);

CREATE TABLE reference (
    layer text,
    revision integer,
    kind text,
    source_id uuid NOT NULL REFERENCES source,
    PRIMARY KEY (layer, revision, kind),
    FOREIGN KEY (layer, revision) REFERENCES revision
);
CREATE INDEX ON reference (source_id);
COMMENT ON TABLE reference IS 'A file that the recipe names: cutline, colours, function or grid.';

CREATE TABLE scene_change (
    layer text,
    name text,
    revision integer,
    kind text NOT NULL CHECK (kind IN ('added', 'corrected', 'withdrawn', 'moved', 'reread')),
    source_id uuid REFERENCES source,
    dataset_id uuid REFERENCES dataset,
    sha256 bytea NOT NULL,
    facts jsonb CHECK ((facts IS NULL) = (kind = 'withdrawn')),
    acquired_at timestamptz,
    PRIMARY KEY (layer, name, revision),
    FOREIGN KEY (layer, revision) REFERENCES revision,
    CHECK (num_nonnulls(source_id, dataset_id) = 1)
);
CREATE INDEX ON scene_change (coalesce(source_id, dataset_id));
CREATE INDEX ON scene_change (sha256);

CREATE TABLE feature_manifest (
    layer text,
    revision integer,
    first_id bigint,
    last_id bigint NOT NULL,
    sha256 bytea NOT NULL,
    PRIMARY KEY (layer, first_id),
    FOREIGN KEY (layer, revision) REFERENCES revision
);
COMMENT ON TABLE feature_manifest IS 'A file in the store that holds a run of feature versions.';

CREATE TABLE feature_version (
    id bigint,
    replaces bigint,
    valid_at timestamptz NOT NULL,
    west double precision GENERATED ALWAYS AS (ST_XMin(geom)) STORED,
    south double precision GENERATED ALWAYS AS (ST_YMin(geom)) STORED,
    east double precision GENERATED ALWAYS AS (ST_XMax(geom)) STORED,
    north double precision GENERATED ALWAYS AS (ST_YMax(geom)) STORED,
    revision integer NOT NULL,
    corners integer GENERATED ALWAYS AS (ST_NPoints(geom)) STORED,
    tags integer GENERATED ALWAYS AS (
        jsonb_array_length(jsonb_path_query_array(properties, '$.*'))
    ) STORED,
    weight integer GENERATED ALWAYS AS (
        octet_length(jsonb_path_query_array(properties, '$.*')::text)
    ) STORED,
    kind integer GENERATED ALWAYS AS (
        array_position(
            ARRAY['POINT', 'LINESTRING', '', 'POLYGON', 'MULTIPOINT', 'MULTILINESTRING',
                'MULTIPOLYGON', 'GEOMETRYCOLLECTION'],
            GeometryType(geom)
        ) - 1
    ) STORED,
    delivery uuid,
    layer text,
    key text NOT NULL,
    digest bytea,
    properties jsonb,
    geom geometry,
    PRIMARY KEY (layer, id)
);
CREATE INDEX ON feature_version USING hash (key);
CREATE INDEX ON feature_version (layer, replaces) WHERE replaces IS NOT NULL;
CREATE INDEX ON feature_version USING gist (geom);
COMMENT ON TABLE feature_version IS 'Without a digest it is a withdrawal.';
COMMENT ON COLUMN feature_version.id IS 'Its revision times 2^32, and its place in that.';
COMMENT ON COLUMN feature_version.delivery IS 'The source or dataset that brought it.';
COMMENT ON COLUMN feature_version.geom IS 'In the CRS of the layer''s grid.';
COMMENT ON COLUMN feature_version.kind IS 'As GEOS numbers the types of geometry.';

-- It has no foreign keys, which would cost more than the rest of a commit.
CREATE TABLE tile_version (
    built_at timestamptz NOT NULL,
    step_id uuid NOT NULL,
    revision integer NOT NULL,
    x integer NOT NULL,
    y integer NOT NULL,
    size integer,
    valid_px_pct real,
    left_out integer,
    z smallint NOT NULL,
    layer text NOT NULL,
    work_key bytea,
    source_digest bytea,
    sha256 bytea,
    inputs integer[],
    used integer[],
    PRIMARY KEY (layer, z, x, y, built_at)
) PARTITION BY RANGE (built_at);
CREATE INDEX ON tile_version (layer, revision);
CREATE INDEX ON tile_version (step_id);
CREATE INDEX ON tile_version (layer) WHERE left_out > 0;
COMMENT ON COLUMN tile_version.used IS 'Null if every input gave it a pixel, as is usual.';
COMMENT ON COLUMN tile_version.left_out IS 'Of the features that touch a vector tile.';
COMMENT ON TABLE tile_version IS 'Without a work_key it is a removal; without a sha256, empty.';

CREATE TABLE release (
    layer text,
    number integer,
    released_at timestamptz NOT NULL,
    tiles bigint NOT NULL,
    PRIMARY KEY (layer, number),
    FOREIGN KEY (layer, number) REFERENCES revision
);

CREATE TABLE serving (
    layer text,
    since timestamptz,
    release integer NOT NULL,
    held boolean NOT NULL,
    PRIMARY KEY (layer, since),
    FOREIGN KEY (layer, release) REFERENCES release
);
COMMENT ON TABLE serving IS 'Each move of the pointer to the served release. A rollback holds it.';

CREATE TABLE expiry (
    layer text,
    release integer,
    expired_at timestamptz NOT NULL,
    PRIMARY KEY (layer, release),
    FOREIGN KEY (layer, release) REFERENCES release
);
COMMENT ON TABLE expiry IS 'Releases whose objects are kept only while served or the newest.';

CREATE TABLE dataset_version (
    asset text,
    partition text,
    number integer,
    recorded_at timestamptz NOT NULL,
    source_id uuid REFERENCES source,
    dataset_id uuid REFERENCES dataset,
    work_key bytea,
    object text,
    PRIMARY KEY (asset, partition, number),
    CHECK (num_nonnulls(source_id, dataset_id) <= 1)
);
CREATE INDEX ON dataset_version (coalesce(source_id, dataset_id));
COMMENT ON TABLE dataset_version IS 'What an asset returned. With neither id, a withdrawal.';

-- Current state ----------------------------------------------------------------------------------

CREATE TABLE layer (
    name text PRIMARY KEY,
    revision integer NOT NULL,
    release integer,
    held boolean NOT NULL DEFAULT false,
    fingerprint bytea NOT NULL,
    delivered_at timestamptz NOT NULL,
    FOREIGN KEY (name, release) REFERENCES release DEFERRABLE INITIALLY DEFERRED
);
COMMENT ON COLUMN layer.fingerprint IS 'Of the settings and the listing when last observed.';
COMMENT ON COLUMN layer.delivered_at IS 'The watermark that the revision earns once complete.';

CREATE TABLE scene (
    layer text REFERENCES layer,
    name text,
    revision integer NOT NULL,
    files jsonb NOT NULL,
    PRIMARY KEY (layer, name),
    FOREIGN KEY (layer, name, revision) REFERENCES scene_change
);
COMMENT ON COLUMN scene.files IS 'As last listed. A signed URL is kept whole, here alone.';

CREATE TABLE block (
    layer text REFERENCES layer,
    z smallint,
    x integer,
    y integer,
    built_revision integer NOT NULL,
    PRIMARY KEY (layer, z, x, y)
);

CREATE TABLE pending (
    layer text REFERENCES layer,
    z smallint,
    x integer,
    y integer,
    revision integer,
    kind text NOT NULL CHECK (kind IN ('block', 'overview')),
    PRIMARY KEY (layer, z, x, y, revision)
);

CREATE FUNCTION mercator_outline(z integer, x integer, y integer) RETURNS geometry
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ST_Multi(ST_MakeEnvelope(
    x * 360.0::float8 / (1 << z) - 180,
    degrees(atan(sinh(pi() * (1 - (y + 1) * 2.0::float8 / (1 << z))))),
    (x + 1) * 360.0::float8 / (1 << z) - 180,
    degrees(atan(sinh(pi() * (1 - y * 2.0::float8 / (1 << z))))),
    4326
));

-- Points at each tile's newest version.
CREATE TABLE tile (
    built_at timestamptz NOT NULL,
    x integer,
    y integer,
    z smallint,
    empty boolean NOT NULL,
    lost boolean NOT NULL DEFAULT false,
    layer text,
    outline geometry(MultiPolygon, 4326),
    PRIMARY KEY (layer, z, x, y)
);
COMMENT ON COLUMN tile.outline IS 'Null on Web Mercator, where it would triple the row.';
COMMENT ON COLUMN tile.lost IS 'The store lacks one of its objects, so it is to be built again.';
CREATE INDEX ON tile (layer) WHERE lost;
CREATE INDEX tile_geom ON tile USING gist (
    (coalesce(outline, mercator_outline(z, x, y))::geometry(MultiPolygon, 4326))
);

CREATE VIEW tile_ledger AS
SELECT
    layer, z, x, y,
    version.work_key,
    version.source_digest,
    (
        SELECT recipe_version FROM revision
        WHERE (revision.layer, revision.number) = (tile.layer, version.revision)
    ) AS recipe_version,
    built_at,
    version.valid_px_pct,
    coalesce(outline, mercator_outline(z, x, y))::geometry(MultiPolygon, 4326) AS geom,
    version.revision,
    version.sha256,
    version.size,
    version.step_id,
    version.inputs,
    coalesce(version.used, version.inputs) AS used,
    version.left_out,
    lost
FROM tile JOIN tile_version AS version USING (layer, z, x, y, built_at);
COMMENT ON VIEW tile_ledger IS 'What exists, and from what. An empty tile has no sha256.';

CREATE TABLE source_watermark (
    layer text PRIMARY KEY REFERENCES layer,
    watermark timestamptz NOT NULL,
    advanced_at timestamptz NOT NULL
);

CREATE TABLE publication (
    target text PRIMARY KEY,
    layer text NOT NULL REFERENCES layer,
    low integer NOT NULL,
    high integer NOT NULL,
    wording bytea,
    size bigint
);
COMMENT ON COLUMN publication.wording IS 'A digest of the settings that its metadata holds.';
COMMENT ON COLUMN publication.size IS 'Of an archive.';
COMMENT ON TABLE publication IS 'Each file is as some release from low to high has it; 0 has none.';

-- The lineage, as it is asked about --------------------------------------------------------------

CREATE VIEW lineage_record AS
SELECT
    id, 'source' AS kind, NULL AS label, uri, sha256, media_type, extent, native_srid,
    acquired_at, modified_at, coalesce(acquired_at, modified_at) AS valid_at,
    ingested_at AS recorded_at, supersedes,
    NULL::uuid AS step_id, NULL AS algorithm, NULL AS version, NULL::jsonb AS parameters,
    NULL AS actor, NULL AS run_id
FROM source
UNION ALL
SELECT
    dataset.id, CASE WHEN layer IS NULL THEN 'dataset' ELSE 'manifest' END, label, uri, sha256,
    media_type, extent, native_srid,
    acquired_at, modified_at, coalesce(acquired_at, modified_at),
    performed_at, supersedes,
    step_id, algorithm, version, parameters, actor, run_id
FROM dataset JOIN process_step ON process_step.id = step_id;
COMMENT ON VIEW lineage_record IS 'Every source, and every dataset with its step.';

CREATE VIEW lineage_edge AS
SELECT dataset.id AS product, source_id AS input, role, number
FROM step_input JOIN dataset USING (step_id) WHERE source_id IS NOT NULL
UNION ALL
SELECT dataset.id, dataset_id, role, number
FROM step_input JOIN dataset USING (step_id) WHERE dataset_id IS NOT NULL
UNION ALL
-- What came from outside may be a dataset's own file, whichever was recorded first; but not that
-- of a dataset whose successor gives another account of the same file.
SELECT source.id, dataset.id, 'primary', 0 FROM source JOIN dataset USING (uri, sha256)
WHERE NOT EXISTS (
    SELECT FROM dataset AS next
    WHERE (next.supersedes, next.uri, next.sha256) = (dataset.id, dataset.uri, dataset.sha256)
);

CREATE VIEW scene_version AS
SELECT
    layer, name, coalesce(source_id, dataset_id) AS id, sha256, revision AS first_revision,
    (
        SELECT min(later.revision) FROM scene_change AS later
        WHERE (later.layer, later.name) = (change.layer, change.name)
            AND later.revision > change.revision
    ) AS replaced_in,
    acquired_at, facts
FROM scene_change AS change WHERE kind <> 'withdrawn';

CREATE VIEW feature AS
SELECT layer, key, properties, geom, valid_at, revision, delivery, digest, id
FROM feature_version AS version
WHERE digest IS NOT NULL AND NOT EXISTS (
    SELECT FROM feature_version WHERE (layer, replaces) = (version.layer, version.id)
);
COMMENT ON VIEW feature IS 'Those of each vector layer''s newest revision.';

CREATE VIEW dataset_ledger AS
SELECT DISTINCT ON (asset, partition)
    asset, partition, number, recorded_at, coalesce(source_id, dataset_id) AS id, work_key, object
FROM dataset_version ORDER BY asset, partition, number DESC;
COMMENT ON VIEW dataset_ledger IS 'What each partition holds now. A withdrawn one has no id.';

CREATE VIEW holding AS
SELECT record.*, found.holder, found.held
FROM lineage_record AS record, LATERAL (
    SELECT scene.layer AS holder, tstzrange(
        first.observed_at,
        CASE WHEN last.number IS NOT NULL THEN greatest(first.observed_at, last.observed_at) END
    ) AS held
    FROM scene_version AS scene
    JOIN revision AS first ON (first.layer, first.number) = (scene.layer, first_revision)
    LEFT JOIN revision AS last ON (last.layer, last.number) = (scene.layer, replaced_in)
    WHERE scene.id = record.id
    UNION ALL
    SELECT 'asset:' || asset, tstzrange(recorded_at, (
        SELECT greatest(next.recorded_at, this.recorded_at) FROM dataset_version AS next
        WHERE (next.asset, next.partition, next.number)
            = (this.asset, this.partition, this.number + 1)
    ))
    FROM dataset_version AS this WHERE coalesce(source_id, dataset_id) = record.id
    UNION ALL
    -- With no holder, until it is superseded or a layer or an asset takes it.
    SELECT NULL, tstzrange(record.recorded_at, until)
    FROM (
        SELECT least(
            (SELECT min(next.recorded_at) FROM lineage_record AS next WHERE supersedes = record.id),
            (
                SELECT min(observed_at) FROM scene_change
                JOIN revision ON (revision.layer, number) = (scene_change.layer, revision)
                WHERE coalesce(source_id, dataset_id) = record.id
            ),
            (
                SELECT min(taken.recorded_at) FROM dataset_version AS taken
                WHERE coalesce(source_id, dataset_id) = record.id
            )
        ) AS until
    ) AS ending
    WHERE record.kind <> 'manifest' AND (until IS NULL OR until > record.recorded_at)
) AS found;
COMMENT ON VIEW holding IS 'Both time axes: valid_at is the world''s, and held is ours.';

-- Guards -----------------------------------------------------------------------------------------

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% is append-only', TG_TABLE_NAME
        USING ERRCODE = 'restrict_violation', HINT = 'Record a correction as a new row.';
END $$;

CREATE PROCEDURE make_append_only(guarded regclass) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format(
        'CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON %s '
        'EXECUTE FUNCTION geo_assets.refuse_change()', guarded
    );
END $$;

CALL make_append_only('source');
CALL make_append_only('process_step');
CALL make_append_only('dataset');
CALL make_append_only('step_input');
CALL make_append_only('audit_log');
CALL make_append_only('recipe');
CALL make_append_only('revision');
CALL make_append_only('reference');
CALL make_append_only('scene_change');
CALL make_append_only('feature_manifest');
CALL make_append_only('feature_version');
CALL make_append_only('tile_version');
CALL make_append_only('release');
CALL make_append_only('serving');
CALL make_append_only('expiry');
CALL make_append_only('dataset_version');

-- With its owner's rights, so that a writer needs no right to create tables.
CREATE PROCEDURE make_month(moment timestamptz) LANGUAGE plpgsql SECURITY DEFINER
SET search_path = geo_assets, pg_temp SET timezone = 'UTC' AS $$
DECLARE
    month timestamptz := date_trunc('month', moment);
    part text := 'tile_version_' || to_char(month, 'YYYY_MM');
BEGIN
    IF to_regclass(part) IS NOT NULL THEN
        RETURN;
    END IF;
    -- Created apart and attached, under a lock that stops only others who would do the same.
    LOCK tile_version IN SHARE UPDATE EXCLUSIVE MODE;
    IF to_regclass(part) IS NULL THEN
        EXECUTE format('CREATE TABLE %I (LIKE tile_version)', part);
        CALL make_append_only(part::regclass);
        EXECUTE format(
            'ALTER TABLE tile_version ATTACH PARTITION %I FOR VALUES FROM (%L) TO (%L)',
            part, month, month + interval '1 month'
        );
    END IF;
END $$;
REVOKE EXECUTE ON PROCEDURE make_month FROM PUBLIC;
