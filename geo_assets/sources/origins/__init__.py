"""Each kind of source, listed as scenes without opening any: folder, bucket and STAC."""
