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

-- A role has the same rights on the new table as it has on the pending work.
DO $$
DECLARE
    granted record;
BEGIN
    FOR granted IN
        SELECT privilege_type, grantee::regrole AS grantee
        FROM pg_class, aclexplode(relacl) WHERE oid = 'pending'::regclass AND grantee <> 0
    LOOP
        EXECUTE format('GRANT %s ON layer_health TO %s', granted.privilege_type, granted.grantee);
    END LOOP;
END $$;
