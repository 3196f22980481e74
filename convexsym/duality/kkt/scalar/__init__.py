"""Problems in finitely many scalars, solved case by case."""
