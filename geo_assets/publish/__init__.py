"""Write releases to the folders, buckets and archives from which people read them."""
