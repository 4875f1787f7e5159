import io
import shutil
import subprocess
from html.parser import HTMLParser
from itertools import combinations, pairwise
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot

import treelib_fp as tl
from tests.export import made
from treelib_fp.export.layouts import tidy
from treelib_fp.export.style import COLOURS, GREY, Palette
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.text import Outline
from treelib_fp.tree.wording import literal, root_summary

pyplot.switch_backend("agg")


@pytest.fixture(autouse=True)
def _closed_figures():
    yield
    pyplot.close("all")


def awkward(texts=made.AWKWARD):
    """A tree with these texts as its levels and classes, and the first as its feature's name."""
    sides = [made.leaf(*(x == text for x in texts), classes=texts) for text in texts]
    root = made.branch(tl.Multiway(texts[0], texts), *sides, classes=texts)
    return made.tree_of(root, Feature(texts[0], "category", texts), classes=texts)


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_parses_every_dot_and_draws_text_as_it_is():
    def drawn(*trees, to):
        source = "".join(map(tl.to_dot, trees)).encode()
        result = subprocess.run(["dot", f"-T{to}"], input=source, capture_output=True, check=True)
        return result.stdout

    long = awkward(("x" * 20000, "\0\x7f"))
    assert drawn(long, *map(made.made, range(12)), to="canon").count(b"digraph tree {") == 13
    texts = ElementTree.fromstring(drawn(awkward(), to="svg")).findall(".//{*}text")
    assert {text.text for text in texts} >= set(map(literal, made.AWKWARD))


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.texts, self.open, self.deepest, self.rows = [], [], 0, 0
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.open.append(tag)
        self.deepest = max(self.deepest, len(self.open))
        self.rows += ("class", "tl-row") in attributes

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, text):
        self.texts.append(text)


def test_html_is_well_formed_and_text_stays_text():
    page = Page(html := awkward()._repr_html_())
    assert set(page.texts) >= set(map(literal, made.AWKWARD))
    assert (page.open, page.rows, html.isascii()) == ([], len(made.AWKWARD) + 1, True)
    assert "&#" not in html.partition("</style>")[0]


def test_a_notebook_gets_the_top_of_a_large_tree():
    page = Page(made.bushy(2048)._repr_html_())
    assert page.rows == 1023
    assert sum("… 4 leaves" in text for text in page.texts) == 512


def test_depth_is_no_limit():
    page = Page(tl.to_html(tree := made.chain(5000), max_nodes=None))
    assert page.rows > 10000
    assert (page.open, page.deepest < 50) == ([], True)
    assert tl.to_dot(tree).count("->") == 10000
    assert len(tl.plot(tree, max_depth=1200).axes[0].collections[1].get_paths()) == 2401


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 9)), max_size=40))
def test_the_layout_keeps_order_centres_parents_and_overlaps_nothing(steps):
    parents, widths, depths, path = [None], [1], [0], [0]
    for up, width in steps:
        path = path[: max(len(path) - up, 1)]
        parents, widths, depths = [*parents, path[-1]], [*widths, width], [*depths, len(path)]
        path.append(len(parents) - 1)
    x, nodes = tidy(parents, widths), range(len(parents))
    for level in set(depths):
        for a, b in pairwise(node for node in nodes if depths[node] == level):
            assert x[b] - x[a] >= (widths[a] + widths[b]) / 2 - 1e-9
    for parent in set(parents[1:]):
        children = [node for node in nodes if parents[node] == parent]
        assert x[parent] == pytest.approx((x[children[0]] + x[children[-1]]) / 2)


@pytest.mark.parametrize(("size", "horizontal"), [(None, False), ((8, 5), False), (None, True)])
def test_no_text_in_a_plot_overlaps_or_leaves_the_figure(size, horizontal):
    tree = tl.grow(rows := tl.datasets.penguins(), "species", tl.cart(max_leaves=7))
    more = {} if size else {"data": rows, "target": "species", "record": rows[3]}
    ax = size and pyplot.subplots(figsize=size)[1]
    figure = tl.plot(tree, ax=ax, horizontal=horizontal, **more)
    figure.canvas.draw()
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert len(boxes) > 50
    assert not any(a.padded(-0.5).overlaps(b.padded(-0.5)) for a, b in combinations(boxes, 2))
    assert all(figure.bbox.contains(*point) for box in boxes for point in box.corners())


def test_a_plot_keeps_text_as_it_is_and_stops_at_max_depth():
    figure = tl.plot(awkward(("$a_$", "R&D <net>", "a\\b")))
    figure.savefig(io.BytesIO())
    assert {text.get_text() for text in figure.axes[0].texts} >= {"$a_$", "R&D <net>", "a\\b"}
    texts = [text.get_text() for text in tl.plot(made.bushy(8), max_depth=1).axes[0].texts]
    assert texts.count("… 4 leaves") == 2


def words(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def test_a_plot_shows_the_top_of_a_huge_tree_and_says_so():
    texts = words(tl.plot(made.bushy(1024)))
    assert texts.count("… 32 leaves") == 32
    assert "the top of 1024 leaves, depth 10" in texts
    assert not any("…" in text or "top" in text for text in words(tl.plot(made.bushy(64))))


def test_pictures_take_a_path_or_a_node():
    tree = made.chain(3)
    assert "x > 0.5 and x > 1.5" in words(tl.plot(tree, path=(1, 1)))
    assert "x > 0.5 and x > 1.5" in tl.to_dot(tree, path=(1, 1))
    assert Page(tl.to_html(tree, path=(1, 1))).rows == 3
    node = tl.node_at(tree, (1, 1))
    assert {"<= 2.5", "a", "b", "class[0]"} <= set(words(tl.plot(node)))
    assert (tl.to_dot(node).count("->"), Page(tl.to_html(node)).rows) == (2, 3)


def test_a_bar_shows_what_was_seen():
    tree = made.tree_of(evolve(made.leaf(40, 60), probabilities=(0.25, 0.75)))
    assert [x.right for x in Palette(Outline.of(tree), []).bar(root_summary(tree))] == [0.4, 1]
    assert {"n=100", "a 40.0%", "adjusted to 25.0%"} <= set(words(tl.plot(tree)))


def test_no_two_classes_share_a_colour_other_than_grey():
    palette = Palette(Outline.of(tree := awkward()), [])
    assert [colour for _, colour in palette.legend()[0][1:]] == [*COLOURS, GREY]
    assert palette.bar(root_summary(tree))[-1].right == pytest.approx(1)


def test_the_table_of_cross_validation_is_drawn():
    table = tl.loss_table(tl.datasets.penguins(), "species", tl.cart(prune=tl.cross_validated()))
    curve = tl.plot_losses(table).axes[0].lines[0]
    assert list(curve.get_ydata()) == [row.loss for row in table]


@pytest.mark.parametrize("most", [9, 90])
def test_losses_are_drawn_by_size_with_the_one_chosen(most):
    table = [
        SimpleNamespace(leaves=leaves, cp=0.01, loss=loss, error=0.1, chosen=leaves == 4)
        for leaves, loss in [(most, 0.3), (4, 0.2), (1, 0.5)]
    ]
    curve, limit, chosen = tl.plot_losses(table).axes[0].lines
    assert curve.get_xydata().tolist() == [[1, 0.5], [4, 0.2], [most, 0.3]]
    assert limit.get_ydata()[0] == pytest.approx(0.3)
    assert chosen.get_label() == "chosen: 4 leaves, cp 0.01"
