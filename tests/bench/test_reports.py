"""Every kind of report is legible on a phone, with few methods and with many."""

import itertools
import shutil

import networkx as nx
import pytest

import coterie
from coterie.bench.partition import runs as partition
from coterie.bench.partition.contenders import choose_contenders
from coterie.bench.partition.report import partition_report
from coterie.bench.recommend import runs as recommend
from coterie.bench.recommend.contenders import Setup
from coterie.bench.recommend.report import recommend_report
from coterie.bench.speed.run import CASES, Row, speed_report
from coterie.cli.summary_report import summary_page

# For each plot: its box, and each text with its box and its size on the screen.
MEASURE = """() => [...document.querySelectorAll("svg")].map(svg => [
    svg.getBoundingClientRect().toJSON(),
    [...svg.querySelectorAll("text")].map(text => {
        const {a, b} = text.getScreenCTM(), size = parseFloat(getComputedStyle(text).fontSize);
        return [text.textContent, text.getBoundingClientRect().toJSON(), size * Math.hypot(a, b)];
    }),
])"""


def partition_page(methods):
    plan, runs = partition.Plan(choose_contenders(methods), [2]), []
    for rank, contender in enumerate(plan.contenders):
        ratios = dict(zip(partition.COMPARED, (x**rank for x in (1.5, 0.99, 2, 0.8)), strict=True))
        measures = {"cut": 0.1, "balance": 1, "volume": 5, "seconds": 1}
        case = "graph", "given", "given", 2, 0.03, 0
        runs.append(partition.Run(*case, contender.label, measures, ratios, balanced=True))
    return partition_report(runs, plan)


def recommend_page(names, counts, models):
    def run(name, method, setup, count, **rest):
        costs = {"fit_seconds": 9 / count, "query_seconds": 1e-4, "users_per_second": 2e3 * count}
        measures = {"partitions": count, "ndcg10": 0.2 - 0.1 / count, **costs}
        return recommend.Run(name, method, setup, measures, **rest)

    runs = []
    for name in names:
        for count, (rank, model) in itertools.product(counts, enumerate(models)):
            runs.append(run(name, model, Setup("visits", str(count)), count * (1 + rank / 9)))
        for without, ratio in {"halo": 1.02, "global": 0.8}.items():
            setup = Setup("visits", "4", without)
            runs.append(run(name, models[0], setup, 4, ratios={"ndcg10": ratio}))
        runs += [run(name, "popularity", None, 1), run(name, "als", None, 3)]
    return recommend_report(runs)


def speed_page():
    compared = zip((x for x in CASES if CASES[x].baseline), itertools.cycle([0.03, 1, 2.5, 46]))
    return speed_report([Row(*name, "input", x, "peer", 1, x, None, None) for name, x in compared])


def graph_page(graph):
    return summary_page(coterie.summarize_graph(list(graph.edges)), "a_long_file_name_" * 4)


PAGES = {
    "one partitioner": lambda: partition_page("multilevel"),
    "many partitioners": lambda: partition_page(
        "multilevel,multilevel:fast,multilevel:strong,cst,three-case,fennel,hash,"
        "gpmetis,kahip:strongsocial,mtkahypar:highest_quality,kaminpar"
    ),
    "one recommender": lambda: recommend_page(["town"], [1], ["blend"]),
    "many recommenders": lambda: recommend_page("ab", [1, 2, 3, 900, 1000], ["blend", "classic"]),
    "speed": speed_page,
    "no triangles": lambda: graph_page(nx.path_graph(2)),
    "hubs": lambda: graph_page(nx.powerlaw_cluster_graph(1000, 3, 0.5, seed=0)),
}


@pytest.fixture(scope="module")
def phone():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium")
    with playwright.sync_playwright() as driver:
        options = ["--disable-background-networking"]
        browser = driver.chromium.launch(executable_path=chromium, args=options)
        yield browser.new_page(viewport={"width": 375, "height": 700}, offline=True)


def overlap(one, other):
    sides = ("left", "right"), ("top", "bottom")
    return all(one[low] < other[high] and other[low] < one[high] for low, high in sides)


def test_plots_fit_a_phone_and_no_texts_overlap(phone):
    for name, page in PAGES.items():
        phone.set_content(page())
        assert phone.evaluate("document.documentElement.scrollWidth") == 375, name
        plots, captions = phone.evaluate(MEASURE), phone.locator("figcaption").all_inner_texts()
        assert plots and all("is better" in x or "means" in x for x in captions), name
        for frame, texts in plots:
            for text, box, size in texts:
                assert size >= 12, (name, text)
                assert frame["left"] <= box["left"] < box["right"] <= frame["right"], (name, text)
                assert frame["top"] <= box["top"] < box["bottom"] <= frame["bottom"], (name, text)
            for one, other in itertools.combinations(texts, 2):
                assert not overlap(one[1], other[1]), (name, one[0], other[0])


def test_our_methods_are_named_as_ours():
    page = partition_page("multilevel,kahip")
    assert ">Coterie multilevel</text>" in page and ">kahip:eco</text>" in page
