"""The tile IO manager, which alone stores, loads and records tiles."""
