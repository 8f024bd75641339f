"""The IO managers, which alone store, load and record tiles and users' datasets."""
