"""Grow, print and score a tree on the Palmer penguins, then do it with an impurity of your own."""

import numpy as np

import treelib_fp as tl

# Records as they were collected: text columns, and None where a measurement is missing.
penguins = tl.datasets.penguins()
held_out = penguins[::4]
training = [penguin for i, penguin in enumerate(penguins) if i % 4]

# The shortest call picks the size of the tree by cross-validation, so there is no depth to tune.
tree = tl.grow(training, "species")
print(tree, tl.evaluate(tree, held_out, "species"), sep="\n\n", end="\n\n")
print(tl.explain(tree, held_out[-1]), end="\n\n")


def tsallis(counts):
    """An impurity is a function of one node's class weights, as in a textbook."""
    p = counts / counts.sum()
    return (1 - np.sum(p**3)) / 2


tree = tl.grow(training, "species", tl.cart(impurity=tsallis, max_leaves=4))
print(tree, tl.evaluate(tree, held_out, "species"), sep="\n\n")
