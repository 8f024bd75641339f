"""Bytes in a folder, in an S3 bucket or on a web server."""
