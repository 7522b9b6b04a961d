"""Rating prediction: the model, its fit, and the ways to ask."""

import io
import subprocess
import sys

import numpy as np
import pytest

from coterie import Coterie, InputError
from coterie.recommend.ratings.state import live_model, stored_fit
from coterie.stream.store.folder import Store
from coterie.stream.store.schema import ITEMS
from coterie.stream.store.view import View

TIMED = "user,item,value,time"


def planted(count=12_000):
    """Rows of user, item, value and time: tastes of rank two, and item 0 rising over time."""
    random = np.random.default_rng(0)
    users, items = np.divmod(random.choice(300 * 100, count, replace=False), 100)
    tastes, traits = random.normal(size=(300, 2)), random.normal(size=(100, 2))
    times = random.integers(1000, size=count)
    values = 50 + 5 * (tastes[users] * traits[items]).sum(1) + random.normal(size=count)
    values += (times - 500) / 50 * (items == 0)
    return np.column_stack([users, items, values.round(), times]).astype(int)


def rmse(store, rows):
    return np.sqrt(np.mean((store.predict(rows[:, :2].astype(int)) - rows[:, 2]) ** 2))


def read(path, look):
    store = Store(path, False)
    with View(store) as view:
        found = look(view)
    store.close()
    return found


@pytest.fixture
def store(tmp_path):
    with Coterie.open(tmp_path) as store:
        yield store


@pytest.fixture
def fitted(store):
    store.ingest(planted()[1000:], "rate", columns=TIMED)
    return store


def test_a_store_with_no_fit_worked_from_the_definition(store):
    store.ingest([("ann", "cafe", 5), ("bob", "cafe", 5), ("bob", "zoo", 2)], "rate", refresh=False)
    cafe, zoo = 2 / (2 + 2.5), -2 / (1 + 2.5)
    ann = (1 - cafe) / (1 + 4)
    pairs = [("ann", "zoo"), ("new", "cafe"), ("ann", "new"), ("new", "new"), ("ann", "zoo")]
    expected = 4 + np.array([ann + zoo, cafe, ann, 0, ann + zoo])
    assert store.predict(pairs) == pytest.approx(expected)
    assert (store.stats().users, store.stats().items) == (2, 2)


def test_a_user_is_a_ridge_regression_on_their_ratings(fitted, tmp_path):
    rows = planted()[1000:]
    _, items, values, times = rows[rows[:, 0] == 7].T
    model, numbers = read(tmp_path, lambda x: (live_model(x), x.names(ITEMS).tolist()))

    for spread, column in ((model.values, 2), (model.times, 3)):
        assert spread == pytest.approx((rows[:, column].mean(), rows[:, column].std()), 0.01)

    def describe(names, when):
        at = [numbers.index(str(name)) for name in names]
        bias, drift, reach = model.terms[at].T
        age, era = (
            (when - times.mean()) / times.std(),
            (when - model.times.mean) / model.times.deviation,
        )
        features = np.column_stack([np.ones(len(at)), reach, age, model.factors[model.rows[at]]])
        return features, model.values.mean + model.values.deviation * (bias + drift * era)

    features, base = describe(items, times)
    gram = features.T @ features + np.diag(model.penalties)
    weights = np.linalg.solve(gram, features.T @ (values - base))
    features, base = describe(range(100), np.full(100, 900))
    predicted = fitted.predict([(7, item, 900) for item in range(100)])
    assert predicted == pytest.approx(base + features @ weights, 1e-6)


def test_the_fit_finds_planted_tastes_and_a_trend(fitted):
    assert rmse(fitted, planted()[:1000]) < planted()[:, 2].std() / 3
    early, usual, late = fitted.predict([("new", 0, 0), ("new", 0), ("new", 0, 1000)])
    assert early + 4 < usual < late - 4


def test_new_ratings_users_and_items_count_with_no_refresh(fitted):
    for pair, event in [
        ((7, 3), ("rate", 7, 4, 70)),
        (("ann", 3), ("rate", "ann", 3, 70)),
        ((7, "cafe"), ("rate", 8, "cafe", 70)),
        ((7, 3), ("unrate", 7, 4)),
    ]:
        before = fitted.predict([pair])
        fitted.add(*event)
        assert abs(fitted.predict([pair]) - before) > 0.01


def test_a_forgotten_user_and_their_items_are_unknown(store):
    store.ingest([(7, "own", 70)], "rate", refresh=False)
    store.ingest(planted(), "rate", columns=TIMED)
    store.add("forget", 7)
    assert np.ptp(store.predict([(7, 3), ("new", 3)])) == 0
    assert np.ptp(store.predict([(8, "own"), (8, "new")])) == 0


def test_only_enough_edits_bring_a_new_fit(fitted, tmp_path):
    fitted.ingest(planted()[:100], "rate")
    assert read(tmp_path, stored_fit).ratings == 11_000
    fitted.ingest(planted()[100:1000], "rate")
    assert read(tmp_path, stored_fit).ratings == 12_000


def test_any_thread_count_gives_the_same_ratings(tmp_path, monkeypatch):
    rows, answers = np.random.default_rng(0).integers(1, (3000, 900, 6), (200_000, 3)), []
    rows[:, 2] += (rows[:, 0] + rows[:, 1]) % 2 * 3
    # Predictions use none of these, which are slow on ratings with no structure.
    for step in ("float_by_taste", "regroup", "fit_globally", "fit_stale_clusters"):
        monkeypatch.setattr(f"coterie.operations.refresh.{step}", lambda *_: 0)
    for threads in "13":
        monkeypatch.setenv("COTERIE_THREADS", threads)
        with Coterie.open(tmp_path / threads) as store:
            store.ingest(rows, "rate")
            answers.append(store.predict(rows[:, :2]))
    assert np.array_equal(*answers)
    assert read(tmp_path / "3", stored_fit) is not None


@pytest.mark.parametrize("values", [[3], [0.1], [0, 1e-300], [-1e300, 1e300], [1, 2, 5]])
@pytest.mark.parametrize("refresh", [False, True])
@pytest.mark.filterwarnings("error")
def test_ratings_lie_within_the_scale(store, values, refresh):
    rows = [(x % 40, x % 37, values[x % len(values)], (x - 9) * 1e300) for x in range(1200)]
    store.ingest([*(("rate", *row) for row in rows), ("visit", 0, "park")], refresh=refresh)
    predicted = store.predict([*(row[:2] for row in rows), (0, "park", 1e308), ("new", "new")])
    low, high = min(values), max(values)
    assert predicted == pytest.approx(np.clip(predicted, low, high))


def test_every_kind_of_input_gives_the_same(fitted):
    pairs = planted()[:5000, :2]
    text = "item,user\n" + "".join(f"{item},{user}\n" for user, item in pairs)
    expected = fitted.predict(pairs)
    assert np.array_equal(fitted.predict(io.BytesIO(text.encode())), expected)
    assert np.array_equal(fitted.predict(iter(pairs.tolist())), expected)
    assert np.array_equal(fitted.predict(pairs[:9, ::-1], columns="item,user"), expected[:9])
    assert fitted.predict([]).shape == (0,)


def test_what_cannot_be_predicted_is_an_error(store):
    store.ingest([("ann", "cafe")], "visit")
    with pytest.raises(InputError, match="no ratings with values"):
        store.predict([("ann", "cafe")])
    store.add("rate", "ann", "cafe", 4)
    with pytest.raises(InputError, match="line 2"):
        store.predict([("ann", "cafe"), ("ann",)])
    with pytest.raises(InputError, match="other events"):
        store.predict([{"type": "unrate", "user": "ann", "item": "cafe"}])


def test_the_command_writes_rows_in_order(store, tmp_path):
    store.ingest([("ann", "cafe", 5), ("bob", "zoo", 1)], "rate")
    command = [sys.executable, "-m", "coterie", "predict", tmp_path, "-"]
    output = subprocess.check_output(command, input="007 zoo\nann cafe\n007 zoo\n", text=True)
    rows = [line.split("\t") for line in output.splitlines()]
    pairs = [["007", "zoo"], ["ann", "cafe"], ["007", "zoo"]]
    assert [row[:2] for row in rows] == pairs
    assert [float(row[2]) for row in rows] == pytest.approx(store.predict(pairs), 1e-6)


@pytest.mark.parametrize(
    ("name", "best_of_surprise"),
    [("filmtrust", 0.780), ("ciao", 0.950), ("epinions", 1.0236), ("ml-latest-small", 0.857)],
)
def test_accuracy_on_real_ratings(store, data, name, best_of_surprise):
    folder = data / "ratings" / name
    rows = np.loadtxt(folder / "test.tsv.gz")
    store.ingest(folder / "train.tsv.gz", "rate", columns=TIMED.split(",")[: rows.shape[1]])
    assert rmse(store, rows) <= best_of_surprise
