-- name: vector_probe
-- Pass a fixed sample through the functions that repair the shapes in a vector tile.
SELECT postgis_lib_version() AS postgis, postgis_geos_version() AS geos,
    string_agg(ST_AsBinary(geom, 'NDR'), '' ORDER BY number) AS shapes
FROM (
    SELECT number,
        ST_AsMVTGeom(
            ST_SimplifyPreserveTopology(shape, 1), ST_MakeEnvelope(0, 0, 4096, 4096), 4096, 64
        ) AS geom
    FROM (
        SELECT ST_MakeLine(ST_MakePoint(step * 23.3 - 300, 900 + step * step %% 37 / 4.0) ORDER BY step)
        FROM generate_series(0, 200) AS step
    ) AS zigzag (line),
    LATERAL (
        VALUES
            (1, line),
            (2, 'POLYGON((-500 100.4, 5000 2000.5, 2000.3 4500, 1999.9 300.2, 1000 4400, -500 100.4),
                (100 500, 300.5 500, 300 900.5, 100 500))'::geometry),
            (3, 'MULTIPOINT(10.5 20.5, 4100 30)'::geometry)
    ) AS shapes (number, shape)
) AS sample;
