"""A problem and its data as a graph of linear maps and smooth atoms, with derivatives that keep its structure."""
