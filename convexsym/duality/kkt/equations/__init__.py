"""Real solutions of scalar equations under conditions. Every step is an equivalence, so no root is lost or invented."""
