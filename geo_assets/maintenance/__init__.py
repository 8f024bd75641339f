"""Verify, repair and recover what a project has stored, and collect its garbage."""
