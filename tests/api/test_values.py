"""What a value means follows from the ratings stored now, and no one event changes that."""

import io
import tempfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coterie import Coterie, InputError, InputWarning
from coterie.partition.cst.stored import read_forest
from coterie.recommend.registry import MODELS

STRAYS = [55, 1000, 1_700_000_000, 1e300, -100, -1e300]


def ratings(count, users=40, items=30, seed=0):
    """Stars from two camps, who like opposite halves of the items."""
    random = np.random.default_rng(seed)
    pairs = random.permutation(users * items)[:count]
    liked = pairs // items % 2 == pairs % 2
    stars = np.where(liked, random.choice([4, 5], count), random.choice([1, 2, 3, 4], count))
    return [
        ("rate", f"u{pair // items}", f"i{pair % items}", int(value), 1_600_000_000 + 999 * at)
        for at, (pair, value) in enumerate(zip(pairs, stars, strict=True))
    ]


def answers(store, models=("blend",), users=("u0", "u1", "u2", "nobody")):
    scores = {
        (model, user, pick.id): pick.score
        for model in models
        for user in users
        for pick in store.recommend(user, 100, model=model)
    }
    pairs = [(user, f"i{item}") for user in users for item in range(8)]
    return scores | dict(zip(pairs, store.predict(pairs), strict=True))


def answers_after(folder, *steps, **options):
    with Coterie.open(tempfile.mkdtemp(dir=folder)) as store:
        for events in steps:
            store.ingest(events)
        store.check()
        return answers(store, **options)


def reading(store):
    stats = store.stats()
    return stats.values, stats.scale_low, stats.scale_high


@pytest.mark.parametrize("stray", STRAYS)
def test_a_stray_value_counts_as_the_nearest_end_in_every_model(tmp_path, stray):
    def with_value(value):
        events = [*ratings(500), ("rate", "u1", "i2", value), ("friend", "u0", "u1")]
        return answers_after(tmp_path, events, models=MODELS)

    assert with_value(stray) == pytest.approx(with_value(5 if stray > 0 else 1))


def test_a_removed_stray_leaves_predictions_as_without_it(tmp_path):
    base = ratings(2000, users=80)

    def after(value):
        return answers_after(tmp_path, [*base, ("rate", "u1", "x", value)], [("unrate", "u1", "x")])

    assert after(1_700_000_000) == pytest.approx(after(5))


@pytest.mark.parametrize("stray", [1000, 55, -100])
def test_a_forgotten_typo_does_not_turn_dislikes_into_likes(tmp_path, data, stray):
    hated = [("rate", "hater", item, 0.5) for item in (4896, 5816, 8368)]
    with Coterie.open(tmp_path) as store:
        store.ingest(data / "published/ml-latest-small/ratings.csv", "rate", refresh=False)
        store.ingest(hated)
        before = [pick.id for pick in store.recommend("hater")]
        store.add("rate", "oops", 1, stray)
        assert reading(store) == ("opinions", 0.5, 5)
        store.add("forget", "oops")
        store.refresh()
        assert [pick.id for pick in store.recommend("hater")] == before
        assert "40815" not in before  # the next of the series


users, items = st.sampled_from(["u0", "u1", "u2", "u3"]), st.sampled_from(["i0", "i1", "i2", "new"])
steps = st.one_of(
    st.tuples(st.just("rate"), users, items, st.sampled_from([1, 3, 5, *STRAYS])),
    st.tuples(st.sampled_from(["unrate", "visit"]), users, items),
    st.tuples(st.sampled_from(["forget", "unforget"]), users),
    st.just("refresh"),
)


@pytest.mark.filterwarnings("ignore::coterie.InputWarning")
@settings(max_examples=25)
@given(st.lists(steps, max_size=12), st.integers(150, 300))
def test_any_history_reads_as_its_export_and_as_it_would_without_strays(history, count):
    def lived(store, value_of):
        store.ingest(ratings(count), refresh=False)
        for step in history:
            if step == "refresh":
                store.refresh()
            else:
                event = (*step[:3], value_of(step[3])) if step[0] == "rate" else step
                store.ingest([event], refresh=False)
        store.check()
        return reading(store), answers(store)

    with (
        tempfile.TemporaryDirectory() as folder,
        Coterie.open(f"{folder}/strays") as strays,
        Coterie.open(f"{folder}/held") as held,
        Coterie.open(f"{folder}/copy") as copy,
    ):
        read, answered = lived(strays, lambda value: value)
        on_scale = lived(held, lambda value: min(max(value, 1), 5))
        assert read == on_scale[0] == ("opinions", 1, 5)
        assert answered == pytest.approx(on_scale[1])
        copy.ingest(io.BytesIO(b"".join(strays.export())), refresh=False)
        assert reading(copy) == read
        for user, model in (("nobody", None), ("u0", "paths"), ("u1", "pearson")):
            ours, theirs = (x.recommend(user, 100, model=model) for x in (strays, copy))
            assert {x.id: x.score for x in ours} == pytest.approx({x.id: x.score for x in theirs})


def test_a_four_among_fives_is_a_like(tmp_path):
    with Coterie.open(tmp_path) as store:
        store.ingest(b"friend ann bob\nrate bob cafe 4\nrate cy pub 5\nvisit dee zoo\n")
        best = store.recommend("ann")[0]
        assert (best.id, best.source) == ("cafe", "friends") and best.score > 0.1


@pytest.mark.parametrize(
    "values",
    [[1] * 6 + [2, 2, 3, 5], [1] * 6 + [2, 2, 2, 3], [0, 0.001, 0.002, 0.004, 0.01, 0.05, 0.3, 1]],
)
def test_amounts_give_the_picks_that_visits_give(tmp_path, values):
    pairs = [event[1:3] for event in ratings(600)]
    amounts = np.random.default_rng(1).choice(values, len(pairs)).tolist()
    with Coterie.open(tmp_path / "amounts") as rated, Coterie.open(tmp_path / "visits") as visited:
        with pytest.warns(InputWarning, match="read as amounts"):
            rated.ingest([(*pair, x) for pair, x in zip(pairs, amounts, strict=True)], "rate")
        visited.ingest(pairs, "visit")
        assert rated.stats().values == "amounts"
        assert b"".join(rated.recommend_all()) == b"".join(visited.recommend_all())


@pytest.mark.filterwarnings("ignore::coterie.InputWarning")
@pytest.mark.parametrize("others", [[], [1, 1, 1, 2, 3] * 400, [3, 4, 5] * 400])
def test_a_negative_value_is_a_dislike(tmp_path, others):
    events = [("visit", f"u{n}", f"i{n % 20}") for n in range(200)]
    events += [("rate", f"u{n}", f"i{20 + n % 200}", value) for n, value in enumerate(others)]
    with Coterie.open(tmp_path) as store:
        store.ingest([*events, *(("rate", f"u{n}", "x", -1) for n in range(50))])
        assert store.recommend("nobody", 1000)[-1].id == "x"


def test_a_declared_scale_can_make_a_negative_value_a_like(tmp_path):
    with Coterie.open(tmp_path, rating_scale=(-10, -1)) as store:
        store.ingest(b"friend ann bob\nrate bob cafe -1\nrate bob pub -10\n")
        assert [x.source for x in store.recommend("ann")] == ["friends", "popular"]


def test_the_scale_narrows_again_and_old_fits_are_redone(tmp_path):
    stars = ratings(300)
    percents = [("rate", f"p{n}", f"i{n % 30}", 60 + n % 41) for n in range(900)]
    with Coterie.open(tmp_path / "store") as store:
        store.ingest(stars, refresh=False)
        store.ingest(percents)
        assert reading(store) == ("opinions", 1, 100)
        store.ingest([("forget", event[1]) for event in percents])
        assert reading(store) == ("opinions", 1, 5)
        assert answers(store) == pytest.approx(answers_after(tmp_path, stars), rel=1e-4)


def test_declaring_a_scale_outdates_the_fits_and_rejects_new_values_outside_it(tmp_path):
    with Coterie.open(tmp_path / "store") as store:
        store.ingest([*ratings(300), ("rate", "u0", "old", 70)])
    with Coterie.open(tmp_path / "store", rating_scale=(1, 10)) as store:
        assert store.stale_users() == store.stats().users
        with pytest.raises(InputError, match="outside the store's rating_scale"):
            store.add("rate", "new", "newer", 11)
        assert store.stats().users == 40
        store.refresh()
        assert store.stale_users() == 0
        assert b"rate\tu0\told\t70\n" in b"".join(store.export())
        store.check()


def test_one_far_off_time_or_attribute_hardly_moves_predictions(tmp_path):
    base = [
        ("rate", user, item, min(5, value + (at > 750)), time)
        for at, (_, user, item, value, time) in enumerate(ratings(1500, users=80))
    ]
    base += [("user-has", f"u{n}", "age", 20 + 30 * (n % 2)) for n in range(80)]
    base += [("item-has", f"i{n}", "loud", n % 2) for n in range(30)]
    base += [("user-has", "newcomer", "age", 50)]

    def predicted(time, age):
        events = [*base, ("rate", "u9", "x", 3, time), ("user-has", "u9", "age", age)]
        found = answers_after(tmp_path, events, models=(), users=("u0", "u1", "newcomer"))
        return np.array([*found.values()])

    assert predicted(2e11, 1.7e9) == pytest.approx(predicted(1_601_500_000, 50), abs=0.02)


def test_one_trust_weight_does_not_silence_the_others(tmp_path):
    with Coterie.open(tmp_path) as store:
        store.ingest(b"trust ann bob\ntrust ann cat 1796083200\nvisit bob zoo\nvisit cat pub\n")
        for model in ("blend", "classic"):
            pub, zoo = store.recommend("ann", model=model)
            assert (pub.id, pub.score / zoo.score) == ("pub", pytest.approx(4))


def test_a_removed_huge_weight_leaves_the_tree_exact(tmp_path):
    ring = [("friend", n, (n + 1) % 40, 1 + n % 3) for n in range(40)]
    with Coterie.open(tmp_path) as store:
        store.ingest([*ring, ("friend", 0, 20, 3e200)])
        store.add("unfriend", 0, 20)
        store.check()
        with store.connection.snapshot() as view:
            crossing = read_forest(view).crossing
    # Each edge of a tree on a ring is crossed by its own link and by the one that closes the ring.
    assert 2 <= np.sort(crossing)[1] <= crossing.max() <= 6
