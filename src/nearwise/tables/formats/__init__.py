"""Stage 2: one reader for each format. Each gives `Cells`, and `dispatch` picks among them."""
