"""What a single cell means. The other stages share these rules, so each is written once."""
