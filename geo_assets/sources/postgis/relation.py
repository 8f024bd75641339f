"""Describe and query the table, view or query that a vector layer reads.

The database hashes each row. A reader that remembers those digests fetches only the new rows.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple
from urllib.parse import quote

from psycopg.rows import tuple_row
from psycopg.sql import SQL, Composable, Identifier, Literal

from geo_assets.core.errors import SourceError
from geo_assets.core.keys import canonical_json, sha256
from geo_assets.project import Layer
from geo_assets.project.vector_settings import SublayerSettings, with_sublayer_names
from geo_assets.sources.files import SceneFiles, SourceFile
from geo_assets.sources.postgis.connection import Snapshot, Snapshots
from geo_assets.sql import fetch_one, run

_ROWS_AT_ONCE = 20_000
_LONG_AGO = datetime.fromtimestamp(0, UTC)
_DTYPES = {
    **dict.fromkeys(["int2", "int4", "int8"], "int64"),
    **dict.fromkeys(["float4", "float8", "numeric"], "float64"),
    **dict.fromkeys(["date", "timestamp", "timestamptz"], "datetime64"),
    "bool": "bool",
}
_SHAPE_TYPES = ("geometry", "geography")


class Summary(NamedTuple):
    """What one pass over the rows finds."""

    digest: bytes
    srid: int
    rows: bytes
    """If they were asked for, each row's digest of 16 bytes and its key's hash of 4."""


@dataclass(frozen=True, slots=True)
class Relation:
    """One source of rows in a snapshot. Each method raises SourceError if the database fails."""

    snapshot: Snapshot
    layer: Layer
    dtypes: dict[str, str]
    """The type of each column that goes into the tiles, in the order of their names."""
    rows: Composable
    """A query for the digest, the first zoom, the geometry and those columns of each row."""

    @classmethod
    def of(cls, snapshots: Snapshots, layer: Layer) -> "Relation":
        """Look up the columns that the layer's settings choose."""
        snapshot = snapshots.of(layer)
        with _errors(snapshot, layer):
            source = _source_query(snapshot, layer)
            types = _types_of(snapshot, source)
        settings, geometry = layer.settings, _geometry_column(layer, types)
        others = [name for name, type_ in types.items() if type_.name not in _SHAPE_TYPES]
        chosen = others if settings.property_zooms is None else settings.property_zooms
        names = sorted({*chosen, *filter(None, [settings.key])})
        if missing := [name for name in names if name not in others]:
            raise SourceError(
                f"{_name_of(layer)} has no column {missing[0]}. Nothing was changed.\n"
                f"Correct key or properties under [layers.{layer.name}]. "
                f"Its columns are: {', '.join(others)}."
            )
        # The line breaks end any comment in the user's SQL.
        tests = (
            SQL("WHEN ({}\n) THEN {}").format(SQL(text), zoom)
            for zoom, text in settings.filters or [(0, "true")]
        )
        values = [_value(name, types[name]) for name in names]
        aliases = [Identifier(f"c{number}") for number in range(len(names))]
        rows = SQL(
            "SELECT substring(sha256(convert_to(chosen::text, 'UTF8')) FOR 16) AS digest, chosen.* "
            "FROM (SELECT {values} FROM ({source}\n) AS source) AS chosen ({aliases}) "
            "WHERE zoom IS NOT NULL"
        ).format(
            values=SQL(", ").join(
                [
                    SQL("CASE {} END").format(SQL(" ").join(tests)),
                    SQL("{}::geometry").format(Identifier(geometry)),
                    *values,
                ]
            ),
            source=source,
            aliases=SQL(", ").join([Identifier("zoom"), Identifier("shape"), *aliases]),
        )
        return cls(
            snapshot, layer, {name: _DTYPES.get(types[name].name, "object") for name in names}, rows
        )

    def scene(self, version: str) -> SceneFiles:
        """Return the relation as a scene. This plans its query, but reads no row."""
        with self._errors():
            ((plan,),) = self._execute(SQL("EXPLAIN (VERBOSE, COSTS OFF, FORMAT JSON) {}"))
            nodes = list(_nodes(plan[0]["Plan"]))
            read = sorted(
                {(n["Schema"], n["Relation Name"]) for n in nodes if "Relation Name" in n}
            )
            activity = fetch_one(
                self.snapshot.connection,
                "activity_of_relations",
                schemas=[schema for schema, _ in read],
                names=[name for _, name in read],
                is_opaque=any("Function Name" in node for node in nodes),
            )
        name = self.layer.settings.table or "query"
        file = SourceFile(f"{self.snapshot.address}/{quote(name)}", version, 0)
        digest = sha256(canonical_json([activity.text, plan])).hex()
        return SceneFiles(name, (file,), (), activity.now, _LONG_AGO, activity=digest)

    def summary(self, *, with_rows: bool = False) -> Summary:
        """Hash all the rows in the database, in a way that does not depend on their order."""
        half = "('x' || encode(substring(digest FROM {} FOR 8), 'hex'))::bit(64)::bigint"
        halves = SQL(", ").join(SQL(f"sum({half})").format(start) for start in (1, 9))
        # The groups keep each value below PostgreSQL's limit of 1 GB.
        query = SQL(
            "SELECT count(*), {}, min(srid), max(srid), "
            "string_agg(digest || int4send(key_hash), '') FILTER (WHERE {}) "
            "FROM (SELECT digest, {} AS key_hash, "
            "CASE WHEN NOT ST_IsEmpty(shape) THEN ST_SRID(shape) END AS srid "
            "FROM ({}) AS found OFFSET 0) AS hashed GROUP BY get_byte(digest, 0)"
        )
        with self._errors():
            groups = self._execute(query, halves, Literal(with_rows), self._key_hash())
        sums = [str(sum(int(group[n]) for group in groups)) if groups else None for n in (1, 2)]
        totals = [sum(group[0] for group in groups), *sums]
        srids = [srid for group in groups for srid in group[3:5] if srid is not None] or [0]
        lowest, highest = min(srids), max(srids)
        if lowest != highest:
            raise SourceError(
                f"{_name_of(self.layer)} has geometries in SRID {lowest} and in {highest}.\n"
                "Give them one, for example with ST_Transform in sql."
            )
        rows = b"".join(group[5] or b"" for group in groups)
        return Summary(sha256(canonical_json([totals, self.dtypes])), lowest, rows)

    def crs(self, srid: int) -> str | None:
        """Return the coordinate system of an SRID, or None if the database does not know it."""
        with self._errors():
            row = run(self.snapshot.connection, "source_crs", srid=srid).fetchone()
        return row and (row.code if row.code.upper().startswith(("EPSG:", "ESRI:")) else row.srtext)

    def fetch(self, rows: Sequence[tuple[bytes, int]] | None) -> Iterator[list[tuple[Any, ...]]]:
        """Yield the rows in batches.

        Args:
            rows: The digest and the key's hash of each row to fetch, or None to fetch all. A key's
                hash is quick to compute, so the server computes the digests of few other rows.
        """
        columns = [Identifier(f"c{number}") for number in range(len(self.dtypes))]
        shape = SQL("ST_AsBinary(ST_Force2D(ST_CurveToLine(shape)), 'NDR')")
        wanted = SQL(
            " WHERE {} = ANY({}::integer[]) AND digest IN (SELECT unnest({}::bytea[]))"
        ).format(
            self._key_hash(), [key for _, key in rows or ()], [digest for digest, _ in rows or ()]
        )
        query = SQL("SELECT digest, zoom, {} FROM ({}) AS found{}").format(
            SQL(", ").join([shape, *columns]), self.rows, SQL("") if rows is None else wanted
        )
        connection = self.snapshot.connection
        with (
            self._errors(),
            connection.cursor("rows", row_factory=tuple_row, binary=True) as cursor,
        ):
            cursor.execute(query)
            while batch := cursor.fetchmany(_ROWS_AT_ONCE):
                yield batch

    def _key_hash(self) -> Composable:
        if not (key := self.layer.settings.key):
            return SQL("0")
        column = Identifier(f"c{list(self.dtypes).index(key)}")
        return SQL("hashtext(coalesce({}::text, '') COLLATE \"C\")").format(column)

    def _execute(self, query: SQL, *parts: Composable) -> list[tuple[Any, ...]]:
        """Run a query whose last placeholder is `rows`. Binary mode allows only one statement."""
        cursor = self.snapshot.connection.cursor(row_factory=tuple_row, binary=True)
        return cursor.execute(query.format(*parts, self.rows)).fetchall()

    def _errors(self) -> AbstractContextManager[None]:
        return _errors(self.snapshot, self.layer)


def propose_sublayers(layer: Layer) -> dict[str, SublayerSettings]:
    """Return a sublayer for each table of the layer's database that has geometries."""
    with Snapshots() as snapshots:
        snapshot = snapshots.of(layer)
        with snapshot.errors("The tables", "Correct source."):
            tables = run(snapshot.connection, "spatial_tables").fetchall()
    if not tables:
        raise SourceError(
            f"{snapshot.address} has no table with geometries that this role may read.\n"
            "Grant it SELECT on one, or correct source."
        )
    proposed = []
    for row in tables:
        geometry = row.geometry if row.geometries > 1 else None
        settings = {"table": f"{row.schema}.{row.name}", "key": row.key, "geometry": geometry}
        given = {key: value for key, value in settings.items() if value}
        proposed.append((row.name, SublayerSettings.model_validate(given)))
    return with_sublayer_names(proposed)


def _name_of(layer: Layer) -> str:
    return f"The table {layer.settings.table}" if layer.settings.table else "The query"


def _errors(snapshot: Snapshot, layer: Layer) -> AbstractContextManager[None]:
    remedy = f"Correct that in the database, or table, sql and where under [layers.{layer.name}]."
    return snapshot.errors(_name_of(layer), remedy)


def _source_query(snapshot: Snapshot, layer: Layer) -> Composable:
    if query := layer.settings.sql:
        return SQL(query.strip().removesuffix(";"))
    if not (table := layer.settings.table):
        raise SourceError(
            f"[layers.{layer.name}] does not say what to read from {snapshot.address}.\n"
            'Add table = "SCHEMA.NAME", or sql = "SELECT …".'
        )
    exact = table.replace('"', "")
    row = run(
        snapshot.connection, "find_relation", names=[exact, exact.lower()], exact=exact
    ).fetchone()
    if not row:
        raise SourceError(
            f"{snapshot.address} has no table or view {table}. Nothing was withdrawn.\n"
            f"Restore it, or correct table under [layers.{layer.name}]."
        )
    return SQL("SELECT * FROM {}").format(SQL(row.name))


def _types_of(snapshot: Snapshot, source: Composable) -> dict[str, Any]:
    """Return the name and the category of each column's type."""
    query = SQL("SELECT * FROM ({}\n) AS source LIMIT 0").format(source)
    cursor = snapshot.connection.cursor(row_factory=tuple_row, binary=True)
    oids = {column.name: column.type_code for column in cursor.execute(query).description or ()}
    types = {
        row.oid: row for row in run(snapshot.connection, "names_of_types", oids=[*oids.values()])
    }
    return {name: types[oid] for name, oid in oids.items()}


def _geometry_column(layer: Layer, types: dict[str, Any]) -> str:
    columns, wanted = (
        [n for n, type_ in types.items() if type_.name in _SHAPE_TYPES],
        layer.settings.geometry,
    )
    if wanted in columns or (len(columns) == 1 and not wanted):
        return wanted or columns[0]
    problem = f"no geometry column {wanted}" if wanted else f"{len(columns)} geometry columns"
    remedy = f"Set geometry under [layers.{layer.name}] to one of these: {', '.join(columns)}."
    raise SourceError(
        f"{_name_of(layer)} has {problem}. Nothing was changed.\n"
        f"{remedy if columns else 'Read one that has a column of the type geometry or geography.'}"
    )


def _value(name: str, type_: Any) -> Composable:
    """Select a column as a number, a truth value or text."""
    column = Identifier(name)
    if _DTYPES.get(type_.name) == "datetime64":
        return SQL("replace(to_json({}) #>> ARRAY[]::text[], '+00:00', 'Z')").format(column)
    if type_.name == "float4":  # Through its text, 0.1 stays 0.1.
        return SQL("{}::text::float8").format(column)
    if type_.name in _DTYPES or type_.name == "bytea":
        return column
    return SQL("to_jsonb({})::text" if type_.category == "A" else "{}::text").format(column)


def _nodes(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield node
    for child in node.get("Plans", ()):
        yield from _nodes(child)
