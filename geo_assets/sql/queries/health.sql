-- name: layer_health
SELECT listing_seconds, difference, files_checked, failed_at, failure, failing
FROM layer_health WHERE layer = %(layer)s;

-- name: record_poll
INSERT INTO layer_health (layer, listing_seconds, difference, files_checked)
VALUES (%(layer)s, %(seconds)s, %(difference)s, %(files_checked)s)
ON CONFLICT (layer) DO UPDATE SET
    listing_seconds = excluded.listing_seconds,
    difference = excluded.difference,
    files_checked = excluded.files_checked;

-- name: record_slow_listing
INSERT INTO layer_health (layer, listing_seconds) VALUES (%(layer)s, %(seconds)s)
ON CONFLICT (layer) DO UPDATE SET listing_seconds = excluded.listing_seconds;

-- name: clear_difference
UPDATE layer_health SET difference = NULL WHERE layer = %(layer)s;

-- name: record_unread_source
UPDATE layer_health SET difference = coalesce(difference, 'its source could not be ingested')
WHERE layer = %(layer)s;

-- name: record_failure
INSERT INTO layer_health (layer, failed_at, failure, failing)
VALUES (%(layer)s, now(), %(message)s, true)
ON CONFLICT (layer) DO UPDATE SET failed_at = now(), failure = excluded.failure, failing = true;

-- name: resolve_failure
UPDATE layer_health SET failing = false WHERE layer = %(layer)s AND failing;
