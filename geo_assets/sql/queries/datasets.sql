-- name: dataset_entries
SELECT partition, number, recorded_at, id, work_key, object FROM dataset_ledger
WHERE asset = %(asset)s
    AND (%(partitions)s::text[] IS NULL OR partition = ANY(%(partitions)s::text[]));

-- name: dataset_entry_with_key
SELECT partition, number, recorded_at, dataset_id AS id, work_key, object FROM dataset_version
WHERE (asset, partition, work_key) = (%(asset)s, %(partition)s, %(work_key)s)
ORDER BY number DESC LIMIT 1;

-- name: asset_products
SELECT partition, object, entry.recorded_at, id, kind, uri, sha256, modified_at, acquired_at
FROM dataset_ledger AS entry JOIN lineage_record USING (id) WHERE asset = %(asset)s;

-- name: current_scene_records
SELECT id FROM scene_version WHERE layer = %(layer)s AND replaced_in IS NULL ORDER BY name;

-- name: current_manifests
SELECT id FROM dataset WHERE step_id IN (SELECT step_id FROM tile_ledger WHERE layer = %(layer)s)
ORDER BY id;
