"""Run the engine under Dagster, through assets, sensors, IO managers and resources."""
