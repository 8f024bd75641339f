"""Each kind of source, listed as scenes without opening any: folder, bucket, STAC and asset."""
