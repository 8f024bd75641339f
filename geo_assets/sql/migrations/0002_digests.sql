ALTER TABLE publication ADD COLUMN sha256 bytea, ADD COLUMN signature text;
COMMENT ON COLUMN publication.sha256 IS 'Of the archive, or of the marker of a folder or bucket.';
COMMENT ON COLUMN publication.signature IS 'The inode and times of a local archive when hashed.';

ALTER TABLE layer ADD COLUMN environment bytea;
COMMENT ON COLUMN layer.environment IS 'Of the library versions and datum grids when last observed.';
