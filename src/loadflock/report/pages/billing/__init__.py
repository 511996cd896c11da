"""The parts of the reports on tariffs: money, price tables, findings and advice."""
