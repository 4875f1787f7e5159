"""Statistics, impurities, scores and choosers."""
