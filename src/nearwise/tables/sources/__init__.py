"""Stage 1: from a path, a URL or a stream to a plain local file, and from its bytes to text."""
