"""The public functions and their results. Each command has a module, so that a call loads only what it needs."""
