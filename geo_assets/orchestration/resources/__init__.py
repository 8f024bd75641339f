"""What assets run on: PostGIS, the store, worker processes and Dagster's instance."""
