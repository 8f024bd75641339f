"""Provide what the assets need in order to run: Dagster's instance and the project's resources."""
