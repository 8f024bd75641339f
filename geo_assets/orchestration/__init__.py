"""All Dagster code: assets, checks, sensors, IO managers and resources."""
