"""One document for each result, and its views: terminal, LaTeX, Markdown, JSON and plots."""
