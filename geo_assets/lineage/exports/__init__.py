"""Export the derivation graph in standard formats."""
