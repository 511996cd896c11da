"""Results to sentences, figures, HTML, Excel and CSV. Computes nothing."""
