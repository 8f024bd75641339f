"""What was made from what, and the hash-chained journal that vouches for it."""
