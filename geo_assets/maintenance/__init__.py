"""Checking, mending, restoring and clearing what is stored."""
