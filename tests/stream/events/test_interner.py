"""The interner against a dict."""

import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from coterie.stream.events.interner import Interner, scan_for
from coterie.stream.events.strings import pack_strings

TEXTS = st.one_of(
    st.integers(0, 300).map(str),
    st.integers(-5, 10**20).map(str),
    st.text("07a", min_size=1, max_size=20),
    st.text(min_size=1),
    st.just("\0erased"),
)


@given(st.lists(st.lists(TEXTS, max_size=60), max_size=6), st.lists(TEXTS))
def test_agrees_with_a_dict(groups, strangers):
    interner, texts = Interner(), []
    for group in groups:
        interner.extend(pack_strings(group))
        texts += group
    numbers = {text: number for number, text in enumerate(texts) if text[0] != "\0"}
    asked = [*texts, *strangers, ""]
    expected = [numbers.get(text, -1) for text in asked]
    assert len(interner) == len(texts)
    assert interner.names.tolist() == texts
    assert [interner.find(text) for text in asked] == expected
    assert interner.find_all(pack_strings(asked)).tolist() == expected
    assert [scan_for(interner.names, text) for text in asked] == expected


def test_spellings_of_one_number_are_different_ids():
    interner = Interner()
    interner.extend(pack_strings(["7", "007", "+7", "7.0"]))
    assert [interner.find(text) for text in ["7", "007", "+7", "7.0", "07"]] == [0, 1, 2, 3, -1]


def test_ids_survive_growth():
    shuffled = np.random.default_rng(0).permutation(100_000)
    names = pack_strings(f"{prefix}{n}" for n in shuffled for prefix in ("", "u", "a long prefix "))
    interner = Interner()
    interner.extend(names)
    assert np.array_equal(interner.find_all(names), np.arange(names.size))


def test_memory_follows_the_number_of_ids():
    names = pack_strings(str(n << 28) for n in range(1000))
    Interner().extend(names)  # compiling allocates too
    tracemalloc.start()
    interner = Interner()
    interner.extend(names)
    interner.extend(names)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20
