"""The engine builds a layer: it ingests, plans, renders, commits and releases.

Nothing in this package uses Dagster. Start reading at `build.py`.
"""
