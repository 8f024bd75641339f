"""Packs, the objects in which the store holds many tiles each."""
