"""Define the IO managers, which store, record and load a layer's tiles and a user's datasets."""
