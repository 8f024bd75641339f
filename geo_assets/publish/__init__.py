"""Putting releases where people can read them."""
