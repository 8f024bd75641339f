-- name: role_exists
SELECT EXISTS (SELECT FROM pg_roles WHERE rolname = %(role)s) AS present;

-- name: create_role
CREATE ROLE {role} NOLOGIN;

-- name: owns_schema
SELECT pg_has_role(relowner, 'USAGE') AS owned, pg_get_userbyid(relowner) AS owner
FROM pg_class WHERE oid = 'geo_assets.audit_log'::regclass;

-- name: is_above_rights
SELECT pg_has_role(%(role)s, relowner, 'MEMBER') AS above
FROM pg_class WHERE oid = 'geo_assets.audit_log'::regclass;

-- name: grant_reading
GRANT USAGE ON SCHEMA geo_assets TO {role};
REVOKE ALL ON ALL TABLES IN SCHEMA geo_assets FROM {role};
GRANT SELECT ON ALL TABLES IN SCHEMA geo_assets TO {role};
-- The reader is denied this table, because it may hold signed URLs.
REVOKE SELECT ON scene FROM {role};

-- name: grant_writing
GRANT INSERT ON audit_log, tile_version, feature_version, {history} TO {role};
GRANT SELECT, INSERT, UPDATE, DELETE
    ON layer, scene, block, pending, tile, source_watermark, publication, layer_health,
        scene_inventory, pack, shard TO {role};
GRANT EXECUTE ON PROCEDURE make_month TO {role};
GRANT USAGE ON SCHEMA dagster TO {role};
GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA dagster TO {role};
GRANT USAGE ON ALL SEQUENCES IN SCHEMA dagster TO {role};
