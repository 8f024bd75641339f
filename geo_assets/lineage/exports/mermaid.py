"""Export a graph as a Mermaid flowchart."""

import re

from geo_assets.lineage.graph import Graph

_SHAPES = {"source": '(["{}"])', "dataset": '["{}"]', "manifest": '["{}"]', "release": '[["{}"]]'}


def as_mermaid(graph: Graph) -> str:
    """Return the flowchart. A primary input has a solid arrow, and a reference a dotted one."""
    records = sorted(graph.records.values(), key=lambda record: (record.recorded_at, record.uri))
    nodes = {record.id: f"n{number}" for number, record in enumerate(records)}
    lines = ["flowchart LR"]
    for record in records:
        text = f"{_quoted(record.label)}<br>{record.sha256[:12]}"
        lines.append(f"    {nodes[record.id]}{_SHAPES[record.kind].format(text)}")
    for edge in graph.edges:
        step = graph.records[edge.product].step
        arrow = "-->" if edge.role == "primary" else "-.->"
        label = f'|"{_quoted(step.algorithm)}"|' if step else ""
        lines.append(f"    {nodes[edge.input]} {arrow}{label} {nodes[edge.product]}")
    return "\n".join(lines)


def _quoted(text: str) -> str:
    """Replace each character that might be markup with Mermaid's entity code for it."""
    return re.sub(r"[^\w .,/-]", lambda found: f"#{ord(found[0])};", text)
