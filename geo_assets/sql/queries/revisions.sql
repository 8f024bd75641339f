-- name: head_revision
-- Any change to a layer's scenes also updates the layer's row, which gives it a new xmin.
SELECT number, settings, min_zoom, top_zoom, block_zoom, mosaic_order,
    concat_ws(' ', layer.name, observed_at, layer.xmin) AS edition
FROM layer
JOIN revision ON (revision.layer, revision.number) = (layer.name, layer.revision)
JOIN recipe ON recipe.version = revision.recipe_version
WHERE layer.name = %(layer)s;

-- name: current_scenes
SELECT name, files, sha256, source_id, dataset_id, facts::text
FROM scene JOIN scene_change USING (layer, name, revision)
WHERE layer = %(layer)s;

-- name: scene_names
SELECT name FROM scene WHERE layer = %(layer)s;

-- name: scene_pictures
SELECT name, sha256, facts #>> '{treatment,tracing,picture}' AS picture
FROM scene_version WHERE layer = %(layer)s AND replaced_in IS NULL;

-- name: scene_files
SELECT name, files FROM scene WHERE layer = %(layer)s;

-- name: knows_recipe
SELECT EXISTS (SELECT FROM recipe WHERE version = %(version)s) AS present;

-- name: move_head
INSERT INTO layer (name, revision, fingerprint, environment, delivered_at)
VALUES (%(layer)s, %(revision)s, %(fingerprint)s, %(environment)s, %(delivered_at)s)
ON CONFLICT (name) DO UPDATE SET (revision, fingerprint, environment, delivered_at)
    = (excluded.revision, excluded.fingerprint, excluded.environment, excluded.delivered_at);

-- name: put_scene
-- Each scene points at its newest change, which holds its digest and facts.
INSERT INTO scene (layer, name, revision, files)
SELECT layer, name, max(revision), %(files)s
FROM scene_change WHERE (layer, name) = (%(layer)s, %(name)s)
GROUP BY layer, name
ON CONFLICT (layer, name) DO UPDATE SET (revision, files) = (excluded.revision, excluded.files);

-- name: delete_scenes
DELETE FROM scene WHERE layer = %(layer)s AND name = ANY(%(names)s);

-- name: references_of_revision
SELECT kind, id, uri, sha256 FROM reference JOIN source ON id = source_id
WHERE (layer, revision) = (%(layer)s, %(revision)s) ORDER BY kind;
