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
    modified_at timestamptz,
    acquired_at timestamptz,
    ingested_at timestamptz NOT NULL,
    supersedes uuid REFERENCES source
);
CREATE INDEX ON source (sha256);
CREATE INDEX ON source USING hash (uri);
CREATE INDEX ON source USING gist (extent);
CREATE INDEX ON source USING brin (ingested_at);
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
    uri text NOT NULL,
    sha256 bytea NOT NULL CHECK (length(sha256) = 32),
    extent geometry(MultiPolygon, 4326),
    native_srid integer
);
CREATE INDEX ON dataset USING gist (extent);
COMMENT ON TABLE dataset IS 'The product of a step. For tiles it is their manifest.';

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
    observed_at timestamptz NOT NULL,
    actor text NOT NULL,
    run_id text,
    PRIMARY KEY (layer, number)
);

CREATE TABLE scene_change (
    layer text,
    name text,
    revision integer,
    kind text NOT NULL CHECK (kind IN ('added', 'corrected', 'withdrawn', 'moved', 'reread')),
    source_id uuid NOT NULL REFERENCES source,
    facts jsonb CHECK ((facts IS NULL) = (kind = 'withdrawn')),
    PRIMARY KEY (layer, name, revision),
    FOREIGN KEY (layer, revision) REFERENCES revision
);
CREATE INDEX ON scene_change (source_id);

-- It has no foreign keys, which would cost more than the rest of a commit.
CREATE TABLE tile_version (
    built_at timestamptz NOT NULL,
    step_id uuid NOT NULL,
    revision integer NOT NULL,
    x integer NOT NULL,
    y integer NOT NULL,
    size integer,
    valid_px_pct real,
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
COMMENT ON TABLE tile_version IS 'Without a work_key it is a removal; without a sha256, empty.';

CREATE TABLE release (
    layer text,
    number integer,
    released_at timestamptz NOT NULL,
    tiles bigint NOT NULL,
    PRIMARY KEY (layer, number),
    FOREIGN KEY (layer, number) REFERENCES revision
);

-- Current state ----------------------------------------------------------------------------------

CREATE TABLE layer (
    name text PRIMARY KEY,
    revision integer NOT NULL,
    release integer,
    fingerprint bytea NOT NULL,
    delivered_at timestamptz NOT NULL,
    FOREIGN KEY (name, release) REFERENCES release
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

-- Points at each tile's newest version. Four numbers take a quarter of a polygon's room.
CREATE TABLE tile (
    built_at timestamptz NOT NULL,
    west double precision NOT NULL,
    south double precision NOT NULL,
    east double precision NOT NULL,
    north double precision NOT NULL,
    x integer,
    y integer,
    z smallint,
    empty boolean NOT NULL,
    layer text,
    PRIMARY KEY (layer, z, x, y)
);
CREATE INDEX ON tile USING gist (
    (ST_MakeEnvelope(west, south, east, north, 4326)::geometry(Polygon, 4326))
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
    ST_MakeEnvelope(west, south, east, north, 4326)::geometry(Polygon, 4326) AS geom,
    version.revision,
    version.sha256,
    version.size,
    version.step_id,
    version.inputs,
    version.used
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
    release integer NOT NULL
);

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
CALL make_append_only('scene_change');
CALL make_append_only('tile_version');
CALL make_append_only('release');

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
