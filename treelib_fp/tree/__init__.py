"""Trees as values: nodes, splits, conditions, folds and text."""
