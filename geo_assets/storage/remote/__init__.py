"""Make requests to S3 and to web servers, with limited retries and no secrets in errors."""
