-- name: plan_shards
INSERT INTO shard (target, layer, release, low, high, is_new, z, x, y, last_zoom, tiles, sample)
SELECT %(target)s, %(layer)s, %(release)s, %(low)s, %(high)s, %(is_new)s,
    z - depth, x >> depth, y >> depth, max(z), count(*),
    max(ARRAY[z, x, y]) FILTER (WHERE sha256 IS NOT NULL)
FROM tile_version, greatest(
    z - (SELECT block_zoom FROM revision WHERE (layer, number) = (%(layer)s, %(release)s)), 0
) AS depth
WHERE layer = %(layer)s AND revision > %(after)s AND revision <= %(until)s
GROUP BY 7, 8, 9;

-- name: claim_shards
-- Lock as many free shards as have about the given number of tiles.
SELECT * FROM shard WHERE (target, layer) = (%(target)s, %(layer)s) AND NOT done
ORDER BY z DESC, x, y
LIMIT (SELECT ceil(%(tiles)s / avg(tiles)) FROM shard WHERE target = %(target)s AND NOT done)
FOR UPDATE SKIP LOCKED;

-- name: await_shard
SELECT * FROM shard WHERE target = %(target)s AND NOT done LIMIT 1 FOR UPDATE;

-- name: finish_shards
UPDATE shard SET done = true
FROM unnest(%(z)s::integer[], %(x)s::integer[], %(y)s::integer[]) AS address (z, x, y)
WHERE target = %(target)s AND (shard.z, shard.x, shard.y) = (address.z, address.x, address.y);

-- name: drop_shards
DELETE FROM shard WHERE target = %(target)s;

-- name: shards_of_target
SELECT layer, release, low, high, bool_or(is_new) AS is_new,
    array_agg(sample) FILTER (WHERE done AND sample IS NOT NULL) AS samples
FROM shard WHERE target = %(target)s GROUP BY 1, 2, 3, 4;

-- name: distrust_shards
UPDATE shard SET is_new = false WHERE target = %(target)s AND NOT done;

-- name: count_unwritten_tiles
SELECT coalesce(sum(tiles), 0) AS tiles FROM shard WHERE target = ANY(%(targets)s) AND NOT done;
