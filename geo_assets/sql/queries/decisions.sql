-- name: decisions_of_layer
SELECT action, release, actor, decided_at AS at, reason FROM decision
WHERE layer = %(layer)s ORDER BY decided_at;

-- name: review_of_release
SELECT review FROM release_state WHERE (layer, number) = (%(layer)s, %(release)s);

-- name: release_at
-- Return the release that was the newest at a moment.
SELECT max(number) AS number FROM release WHERE layer = %(layer)s AND released_at <= %(moment)s;

-- name: time_served
-- Return the last span in which a release was served, among those that began by the moment.
WITH move AS (
    SELECT since, release, lag(release) OVER (ORDER BY since) AS previous
    FROM serving WHERE layer = %(layer)s
)
SELECT since, (
    SELECT min(later.since) FROM move AS later
    WHERE later.since > move.since AND later.release <> move.release
) AS until
FROM move
WHERE release = %(release)s AND previous IS DISTINCT FROM release
    AND since <= coalesce(%(moment)s::timestamptz, 'infinity')
ORDER BY since DESC LIMIT 1;

-- name: watermark_of_release
-- Return the last watermark that the layer had while this release was its newest.
SELECT CASE WHEN next.at IS NULL THEN watermark ELSE watermark_before(layer, next.at) END AS watermark
FROM source_watermark, (
    SELECT min(released_at) AS at FROM release WHERE layer = %(layer)s AND number > %(release)s
) AS next
WHERE layer = split_part(%(layer)s, '.', 1);

-- name: unnotified_moves
-- Return the moves that on_publish has not been told of, each with the release served before it.
SELECT since, release, (
    SELECT release FROM serving AS earlier
    WHERE earlier.layer = serving.layer AND earlier.since < serving.since
    ORDER BY since DESC LIMIT 1
) AS previous
FROM serving
WHERE layer = %(layer)s AND notifies AND since > (
    SELECT coalesce(max(since), '-infinity') FROM notification WHERE layer = %(layer)s
)
ORDER BY since;

-- name: redactions_of_release
SELECT facts ->> 'footprint' AS footprint, (facts ->> 'pixel_size')::float8 AS pixel_size,
    facts #> '{treatment,redaction}' AS redaction
FROM scene_version
WHERE layer = %(layer)s AND int4range(first_revision, replaced_in) @> %(release)s::integer;

-- name: first_served
SELECT min(since) AS since FROM serving WHERE layer = %(layer)s;
