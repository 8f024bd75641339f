"""Reading vector files as features, each with a key and a digest."""
