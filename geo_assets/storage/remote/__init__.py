"""Reaching buckets and web servers, with bounded retries and with errors that hold no secret."""
