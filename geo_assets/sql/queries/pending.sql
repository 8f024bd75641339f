-- name: add_pending
INSERT INTO pending (layer, z, x, y, revision, kind)
SELECT %(layer)s, z, x, y, %(revision)s, %(kind)s
FROM unnest(%(z)s::integer[], %(x)s::integer[], %(y)s::integer[]) AS address (z, x, y)
ON CONFLICT DO NOTHING;

-- name: drop_pending
DELETE FROM pending WHERE layer = %(layer)s;

-- name: drop_blocks
DELETE FROM block WHERE layer = %(layer)s;

-- name: pending_work
-- Return each pending address, with how many revisions up to the given one are waiting for it.
SELECT z, x, y, count(*) AS revisions
FROM pending
WHERE layer = %(layer)s AND kind = %(kind)s AND revision <= %(revision)s
GROUP BY z, x, y;

-- name: share_layer
-- Take a lock that commits share with each other, and that excludes opening a revision.
SELECT FROM layer WHERE name = %(layer)s FOR SHARE;

-- name: claim_pending
DELETE FROM pending
USING unnest(%(z)s::integer[], %(x)s::integer[], %(y)s::integer[]) AS address (z, x, y)
WHERE layer = %(layer)s AND revision <= %(revision)s
    AND (pending.z, pending.x, pending.y) = (address.z, address.x, address.y);

-- name: mark_block_built
INSERT INTO block (layer, z, x, y, built_revision, checksum)
VALUES (%(layer)s, %(z)s, %(x)s, %(y)s, %(revision)s, %(checksum)s)
ON CONFLICT (layer, z, x, y) DO UPDATE
    SET (built_revision, checksum) = (excluded.built_revision, excluded.checksum);

-- name: blocks_built_since
-- Say of each block whether the ledger has the work keys that were planned at its last commit.
SELECT z, x, y, checksum = ledger_checksum(layer, z, x, y) AS is_as_planned
FROM block WHERE layer = %(layer)s AND built_revision > %(revision)s;

-- name: is_pending
SELECT EXISTS (
    SELECT FROM pending WHERE (layer, z, x, y) = (%(layer)s, %(z)s, %(x)s, %(y)s)
) AS present;

-- name: blocks_built
SELECT z, x, y FROM block WHERE layer = %(layer)s ORDER BY z, x, y;

-- name: ledger_checksums
SELECT z, x, y, ledger_checksum(layer, z, x, y) AS checksum FROM block WHERE layer = %(layer)s;
