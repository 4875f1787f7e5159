"""What to say of a keyword that is not ours: a misspelling, or that of another library."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

from treelib_fp.protocols.config import Changes
from treelib_fp.table.read import Reading

_OURS = {
    "criterion": "impurity=entropy, or another impurity",
    "splitter": "choose=random_features(...) to vary the splits",
    "max_leaf_nodes": "max_leaves",
    "min_samples_leaf": "min_leaf",
    "min_samples_split": "min_split",
    "min_weight_fraction_leaf": "min_leaf, which is a share if it is below 1",
    "min_impurity_decrease": "min_gain, which is not scaled by the node's share of the weight",
    "max_features": "choose=random_features(count)",
    "max_bins": "bins",
    "ccp_alpha": "prune=cost_complexity(cp), where cp is a share of the root's risk",
    "class_weight": "statistic=class_counts(weights=...)",
    "minbucket": "min_leaf",
    "minsplit": "min_split",
    "maxdepth": "max_depth",
    "cp": "prune=cost_complexity(cp)",
    "xval": "prune=cross_validated(folds=...)",
    "maxsurrogate": "missing=surrogates(count)",
    "usesurrogate": "missing=surrogates()",
    "surrogatestyle": "missing=surrogates()",
    "parms": "impurity=entropy for the split, or with_costs(config, costs) for the loss",
    "cost": "score=with_penalties(score, {name: amount})",
    "mincriterion": "ctree(alpha=1 - mincriterion)",
    "minprob": "score=two_sample(min_share)",
    "mtry": "choose=random_features(count, choose=significant(alpha))",
    "method": "statistic: class_counts(), moments() or rates()",
}
"""The keywords that a preset takes in their place."""

_ELSEWHERE = {
    "random_state": "only seeded parts draw, as in cross_validated(seed=...) or "
    "random_features(count, seed=...)",
    "monotonic_cst": "write monotone(config, {name: 1 or -1})",
    "sample_weight": "write grow(..., weights=...), or an estimator's fit(..., sample_weight=...)",
    "categorical_features": "pass categorical=[...] to grow or to the estimator",
    "n_jobs": "pass threads=... to grow or to the estimator",
    "maxcompete": "rank_splits lists the competing splits",
}


def unknown_keyword(keyword: str, known: Collection[str] = ()) -> TypeError:
    """The error for a keyword that a call does not take. A preset has no others `known`.

    >>> print(unknown_keyword("minbucket", ["weights"]))
    unexpected keyword 'minbucket': give the preset min_leaf
    """
    advice = advice_on(keyword, known) or f"it takes {', '.join(known or Changes.__annotations__)}"
    return TypeError(f"unexpected keyword {keyword!r}: {advice}")


def advice_on(keyword: str, known: Collection[str]) -> str | None:
    """What to write in place of such a keyword, if that is clear."""
    if keyword in _OURS:
        return f"{'give the preset' if known else 'write'} {_OURS[keyword]}"
    if keyword in _ELSEWHERE:
        return _ELSEWHERE[keyword]
    if keyword in Changes.__annotations__:
        return f"it belongs to the preset, as in cart({keyword}=...)"
    for near in get_close_matches(keyword, [*known, *Changes.__annotations__], 1, 0.75):
        return f"did you mean {near}{', in the preset' if known and near not in known else ''}?"
    return None


def require_reading(keywords: Iterable[str], *others: str) -> None:
    """Refuse keywords that are not those of reading. The call itself also takes the `others`."""
    for keyword in keywords:
        if keyword not in Reading.__annotations__:
            raise unknown_keyword(keyword, [*Reading.__annotations__, *others])
