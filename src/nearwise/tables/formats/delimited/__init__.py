"""CSV and its relatives: `dialect` guesses how cells are parted, and `splitting` parts them."""
