"""Export a graph as ISO 19115 metadata, in the XML encoding of ISO 19139."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any
from uuid import NAMESPACE_URL, uuid5
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from geo_assets.core.grid import Bounds
from geo_assets.lineage.graph import Edge, Graph
from geo_assets.lineage.records import Record, RecordedStep

_NAMESPACES = {f"xmlns:{name}": f"http://www.isotc211.org/2005/{name}" for name in ("gmd", "gco")}
_CODE_LISTS = "http://standards.iso.org/iso/19139/resources/gmxCodelists.xml"
_SIDES = {
    "westBoundLongitude": 0,
    "eastBoundLongitude": 2,
    "southBoundLatitude": 1,
    "northBoundLatitude": 3,
}
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]")


def as_iso19139(graph: Graph, series: str) -> str:
    """Return one document about the graph's final products. Several are titled `series`."""
    ends = graph.ends()
    newest = max(ends, key=lambda record: record.recorded_at)
    scope = "series" if ends[1:] else "dataset"
    identifier = uuid5(NAMESPACE_URL, str([end.id for end in ends])) if ends[1:] else newest.id

    root = Element("gmd:MD_Metadata", _NAMESPACES)
    _value(root, "fileIdentifier", str(identifier))
    _value(root, "language", "eng")
    _code(root, "hierarchyLevel", "MD_ScopeCode", scope)
    _party(_nest(root, "contact"), newest.step.actor if newest.step else None, "originator")
    _time(root, "dateStamp", newest.recorded_at)
    _value(root, "metadataStandardName", "ISO 19115:2003/19139")

    identification = _nest(root, "identificationInfo", "MD_DataIdentification")
    _citation(_nest(identification, "citation"), series if ends[1:] else newest.label, ends)
    _value(identification, "abstract", "; ".join(map(_summary, ends)))
    _value(identification, "language", "eng")
    for end in ends:
        _extent(identification, "extent", end.bounds)

    quality = _nest(root, "dataQualityInfo", "DQ_DataQuality")
    _code(_nest(quality, "scope", "DQ_Scope"), "level", "MD_ScopeCode", scope)
    _lineage(_nest(quality, "lineage", "LI_Lineage"), graph)
    indent(root)
    return str(tostring(root, encoding="us-ascii", xml_declaration=True), "ascii")


def _lineage(lineage: Element, graph: Graph) -> None:
    records = sorted(graph.records.values(), key=lambda record: (record.recorded_at, record.uri))
    steps = [(record, record.step) for record in records if record.step]
    sources, inputs = [record for record in records if not record.step], graph.inputs()
    statement = f"{len(steps)} step(s) from {len(sources)} source(s), as recorded by geo-assets."
    _value(lineage, "statement", statement)
    for product, step in steps:
        element = _nest(lineage, "processStep", "LI_ProcessStep")
        _step(element, product, step, graph, inputs[product.id])
        for decision in step.parameters.get("decisions", ()) if product.kind == "release" else ():
            _decision(_nest(lineage, "processStep", "LI_ProcessStep"), decision)
    for source in sources:
        _source(lineage, source, _summary(source))


def _step(
    element: Element, product: Record, step: RecordedStep, graph: Graph, inputs: Sequence[Edge]
) -> None:
    parameters = json.dumps(step.parameters, sort_keys=True, ensure_ascii=False)
    run = f" Dagster run {step.run_id}." if step.run_id else ""
    text = f"{step.algorithm}, version {step.version}, made {_summary(product)}."
    _value(element, "description", f"{text} Parameters: {parameters}.{run}")
    _time(element, "dateTime", step.performed_at)
    _party(_nest(element, "processor"), step.actor, "processor")
    for edge in inputs:
        record = graph.records[edge.input]
        _source(element, record, f"{edge.role} input: {_summary(record)}")


def _decision(element: Element, decision: Mapping[str, Any]) -> None:
    _value(element, "description", "{action}: {layer}, release {release}.".format_map(decision))
    if decision["reason"]:
        _value(element, "rationale", decision["reason"])
    _time(element, "dateTime", datetime.fromisoformat(decision["at"]))
    _party(_nest(element, "processor"), decision["actor"], "publisher")


def _source(parent: Element, record: Record, description: str) -> None:
    source = _nest(parent, "source", "LI_Source")
    _value(source, "description", description)
    if record.native_srid:
        path = ("MD_ReferenceSystem", "referenceSystemIdentifier", "RS_Identifier")
        _value(_nest(source, "sourceReferenceSystem", *path), "code", f"EPSG:{record.native_srid}")
    _citation(_nest(source, "sourceCitation"), record.label, [record])
    _extent(source, "sourceExtent", record.bounds)


def _citation(parent: Element, title: str, records: Sequence[Record]) -> None:
    citation, newest = (
        _nest(parent, "CI_Citation"),
        max(records, key=lambda record: record.recorded_at),
    )
    _value(citation, "title", title)
    times = {"creation": newest.acquired_at, "publication": newest.modified_at}
    for kind, moment in {**times, "revision": newest.recorded_at}.items():
        if moment:
            _time(date := _nest(citation, "date", "CI_Date"), "date", moment)
            _code(date, "dateType", "CI_DateTypeCode", kind)
    for record in records:
        for code in (record.uri, f"sha256:{record.sha256}"):
            _value(_nest(citation, "identifier", "MD_Identifier"), "code", code)


def _extent(parent: Element, name: str, bounds: Bounds | None) -> None:
    if bounds:
        box = _nest(parent, name, "EX_Extent", "geographicElement", "EX_GeographicBoundingBox")
        for side, position in _SIDES.items():
            _value(box, side, f"{bounds[position]:.7f}", "Decimal")


def _party(parent: Element, actor: str | None, role: str) -> None:
    if actor is None:
        parent.set("gco:nilReason", "unknown")
        return
    _value(party := _nest(parent, "CI_ResponsibleParty"), "individualName", actor)
    _code(party, "role", "CI_RoleCode", role)


def _summary(record: Record) -> str:
    return f"{record.label} ({record.media_type}, SHA-256 {record.sha256})"


def _nest(parent: Element, *names: str) -> Element:
    """Add elements that are nested in the given order, and return the innermost."""
    for name in names:
        parent = SubElement(parent, f"gmd:{name}")
    return parent


def _value(parent: Element, name: str, text: str, kind: str = "CharacterString") -> None:
    """Add a text element. Characters that XML forbids are written as escapes."""
    legal = _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], text)
    SubElement(_nest(parent, name), f"gco:{kind}").text = legal


def _time(parent: Element, name: str, moment: datetime) -> None:
    _value(parent, name, moment.astimezone(UTC).isoformat(), "DateTime")


def _code(parent: Element, name: str, code_list: str, value: str) -> None:
    element = _nest(parent, name, code_list)
    element.attrib = {"codeList": f"{_CODE_LISTS}#{code_list}", "codeListValue": value}
    element.text = value
