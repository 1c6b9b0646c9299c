"""Find the table among the titles, totals and footnotes of a text file or a worksheet."""
