"""Read a vector layer's files as features, each with a key and a digest.

The entry point is `features.FeatureReader`.
"""
