"""Pictures of results, by Matplotlib. They are drawn from samples: they illustrate, and prove nothing."""
