"""Building a layer: ingest, plan, render, commit and release. Nothing here uses Dagster."""
