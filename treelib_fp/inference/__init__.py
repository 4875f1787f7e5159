"""From a tree and rows to predictions and explanations."""
