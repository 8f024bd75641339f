"""Runs the engine under Dagster. This package has the assets, sensors, IO managers and resources."""
