"""Ways to find a tree other than greedy growth."""

from treelib_fp.search.ahead import lookahead, training_cost

__all__ = ["lookahead", "training_cost"]
