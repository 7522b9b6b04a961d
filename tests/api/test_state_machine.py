"""A store against a model made of dicts and sets, through every kind of event."""

import io
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from coterie import Coterie
from coterie.recommend.registry import MODELS
from coterie.stream.store.marks import mark_of, spell_mark

pytestmark = pytest.mark.filterwarnings("ignore::coterie.InputWarning")
CAP, NEVER = 3, -1
USERS = ["ann", "bob", "007", "7", "NA", "zoë b", "rate", '#"x,', "42"]
users = st.sampled_from(USERS)
items = st.sampled_from(["cafe", "7", "the zoo", "東京", "park"])
weights = st.sampled_from([1, 0.25, 3e200])
times = st.sampled_from([5, 1e9 + 0.5])
words = st.sampled_from(["age", "a b"])


def event(word, *fields):
    return st.tuples(st.just(word), *fields)


events = st.one_of(
    event("friend", users, users),
    event("friend", users, users, weights),
    event("trust", users, users, weights | st.sampled_from([-1, 0])),
    event("rate", users, items, st.sampled_from([1, 2.5, 5])),
    event("rate", users, items, st.sampled_from([0.1, 5]), times),
    event("visit", users, items),
    event("visit", users, items, times),
    event("item", items, st.sampled_from(["One", 'Two, "2"']), st.sampled_from(["a|b", "c"])),
    event("place", items, st.sampled_from([0, 51.5]), st.sampled_from([-0.12, 180])),
    event("user-has", users, words, weights),
    event("item-has", items, words),
    event("unrate", users, items),
    st.tuples(st.sampled_from(["unfriend", "untrust", "block", "unblock"]), users, users),
    st.tuples(st.sampled_from(["item", "hide", "unhide"]), items),
    st.tuples(st.sampled_from(["user", "forget", "unforget"]), users),
)
REMOVES = {"unfriend": "friend", "untrust": "trust", "unblock": "block", "unrate": "rate"}
STAMPED = {("rate", 4), ("visit", 3)}
PEOPLE = ("friend", "trust", "block")


class Model:
    """The graph as a dict from (word, ids...) to the other fields."""

    def __init__(self, events=()):
        self.facts = {}
        for one in events:
            self.apply(*one)

    def apply(self, word, first, *rest):
        facts = self.facts
        if word == "unforget":
            facts.pop(("forgot", spell_mark(mark_of(first))), None)
        elif word == "forget":
            self.facts = {key: x for key, x in facts.items() if first not in self.users_in(key)}
            self.facts["forgot", spell_mark(mark_of(first))] = ()
        elif word == "forgot":
            facts[word, first] = ()
        elif self.drops(word, first, *rest):
            return
        elif word == "unhide":
            facts.pop(("hide", first), None)
        elif word in REMOVES:
            facts.pop(self.key(REMOVES[word], first, rest[0]), None)
        elif word in ("item", "place", "hide", "item-has"):
            facts.setdefault(("item", first), ())
            if word == "item-has":
                facts[word, first, rest[0]] = float(rest[1]) if rest[1:] else 1.0
            elif word != "item" or rest:
                facts[word, first] = tuple(map(float, rest)) if word == "place" else rest
        else:
            facts["user", first] = ()
            if word in ("rate", "visit"):
                self.rate(word, first, rest[0], [float(x) for x in rest[1:]])
            elif word in PEOPLE:
                facts["user", rest[0]] = ()
            if word == "user-has" or (word in PEOPLE and first != rest[0]):
                facts[self.key(word, first, rest[0])] = float(rest[1]) if rest[1:] else 1.0

    def drops(self, word, *fields):
        users = self.users_in((REMOVES.get(word, word).replace("visit", "rate"), *fields[:2]))
        return any(("forgot", spell_mark(mark_of(user))) in self.facts for user in users)

    def rate(self, word, user, item, numbers):
        """A record is a value, the rating's time, and the time of a visit that is later."""
        self.facts.setdefault(("item", item), ())
        value, rated, visited = self.facts.get(("rate", user, item), (None, NEVER, NEVER))
        if word == "visit":
            visited = max([visited, *numbers])
        elif numbers[0] != value if len(numbers) == 1 else numbers[1] >= rated:
            value, rated = [*numbers, NEVER][:2]
        self.facts["rate", user, item] = value, rated, visited if visited > rated else NEVER

    @staticmethod
    def key(word, first, second):
        return (word, *sorted([first, second])) if word == "friend" else (word, first, second)

    @staticmethod
    def users_in(key):
        return key[1:] if key[0] in PEOPLE else key[1:2] * (key[0] in ("user", "rate", "user-has"))

    def of(self, word):
        return {key[1:]: value for key, value in self.facts.items() if key[0] == word}

    def links(self):
        ties = [*self.of("friend").items(), *self.of("trust").items()]
        return {frozenset(pair) for pair, weight in ties if weight > 0}


def exported(store):
    lines = b"".join(store.export()).decode().splitlines()
    assert len(lines) == len(set(lines)) and lines[0] == f"setting\tmax_cluster_size\t{CAP}"
    return Model(line.split("\t") for line in lines[1:]).facts


class StoreMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.store = Coterie.open(self.folder / "town", max_cluster_size=CAP)
        self.model, self.last = Model(), []

    def teardown(self):
        self.store.close()
        shutil.rmtree(self.folder)

    @rule(one=events.filter(lambda one: (one[0], len(one)) not in STAMPED))
    def add(self, one):
        self.store.add(*one)
        self.model.apply(*one)
        self.last = [one]

    @rule(batch=st.lists(events, min_size=1, max_size=25))
    def ingest(self, batch):
        text = "".join("\t".join(map(str, one)) + "\n" for one in batch)
        report = self.store.ingest(io.BytesIO(text.encode()), refresh=False)
        assert (report.accepted + report.dropped, report.rejected) == (len(batch), 0)
        for one in batch:
            self.model.apply(*one)
        self.last = batch

    @precondition(lambda self: self.last)
    @rule()
    def replay(self):
        self.store.ingest(self.last, refresh=False)
        for one in self.last if any(x[0] == "unforget" for x in self.last) else ():
            self.model.apply(*one)  # what was dropped before an `unforget` is let in now

    @rule()
    def refresh(self):
        self.store.refresh()

    @rule()
    def reopen(self):
        partitions = self.store.partitions()
        self.store.close()
        self.store = Coterie.open(self.folder / "town")
        assert self.store.partitions() == partitions

    @rule()
    def export_and_ingest_again(self):
        with Coterie.open(tempfile.mkdtemp(dir=self.folder)) as copy:
            copy.ingest(io.BytesIO(b"".join(self.store.export())), refresh=False)
            assert exported(copy) == self.model.facts

    @rule(user=users, model=st.sampled_from(list(MODELS)), n=st.integers(1, 6))
    def lists_hold_only_what_is_eligible(self, user, model, n):
        seen = {(item,) for who, item in self.model.of("rate") if who == user}
        eligible = self.model.of("item").keys() - seen - self.model.of("hide").keys()
        picks = self.store.recommend(user, n, model=model, explain="all")
        assert len({pick.id for pick in picks}) == len(picks) == min(n, len(eligible))
        assert {(pick.id,) for pick in picks} <= eligible
        assert [pick.score for pick in picks] == sorted((x.score for x in picks), reverse=True)
        for pick in picks:
            for reason in pick.because:
                assert (reason.user, pick.id) in self.model.of("rate")
                assert (
                    not {(user, reason.user), (reason.user, user)} & self.model.of("block").keys()
                )
                assert self.model.of("trust").get((user, reason.user), 1) > 0

    @invariant()
    def agrees_with_the_model(self):
        assert exported(self.store) == self.model.facts
        stats, model = self.store.stats(), self.model
        assert stats.users == len(model.of("user")) == sum(self.store.partitions().values())
        assert (stats.items, stats.ratings) == (len(model.of("item")), len(model.of("rate")))
        assert stats.links == len(model.links())
        homes = {user: self.store.recommend(user, 1).partition for user in USERS}
        assert {(user,) for user in USERS if homes[user] is not None} == model.of("user").keys()
        assert stats.cut_links == sum(homes[one] != homes[other] for one, other in model.links())
        assert stats.largest_partition <= CAP


TestStore = StoreMachine.TestCase
TestStore.settings = settings(max_examples=60, stateful_step_count=30)
