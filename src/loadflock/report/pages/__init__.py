"""One module for each kind of result: its page and its files."""
