"""Writing to the terminal, to files and to HTML reports."""
