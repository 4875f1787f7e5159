"""Ways to find a tree other than greedy growth."""
