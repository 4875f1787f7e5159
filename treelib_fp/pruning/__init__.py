"""From a tree and its training to a better tree."""
