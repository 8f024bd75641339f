"""The derivation graph in other people's formats."""
