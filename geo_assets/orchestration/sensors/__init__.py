"""Define the three sensors that keep each layer up to date without anyone running a command."""
