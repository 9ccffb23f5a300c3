"""Results to look at: facts, a CSV table, an HTML page and the textbook figure."""
