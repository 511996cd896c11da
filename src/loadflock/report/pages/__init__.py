"""One module for each kind of result, with its `REPORT`: findings, notes, page and files."""
