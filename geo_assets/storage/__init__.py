"""Read and write bytes in local folders, in S3 buckets and on web servers."""
