"""Files on servers, in buckets and behind web services."""
