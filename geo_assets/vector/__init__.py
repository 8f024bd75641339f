"""Implement vector layers: find the features that changed, plan their tiles, and render them.

The engine uses this package through `kind.VectorKind`.
"""
