"""Send requests to S3. Only this package imports botocore, which is slow to load."""
