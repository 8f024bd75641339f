"""The jobs, sensors and schedule that keep layers up to date unattended."""
