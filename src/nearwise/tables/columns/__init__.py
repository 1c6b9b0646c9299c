"""Stage 3: give each column its type, by `inference` in training and by `casting` afterwards."""
