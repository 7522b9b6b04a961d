"""The scanner against Python's own parsers, wherever a block ends."""

import csv
import io
import math
import unicodedata
from unittest.mock import patch

from hypothesis import example, given, settings
from hypothesis import strategies as st

from coterie.stream.parse import blocks

CUTS = st.lists(st.integers(0, 200), min_size=1, max_size=30)
LINE_ENDS = st.sampled_from(["\n", "\r\n", "\r"])
CELLS = st.text('ab01é",;|\t \n\r', max_size=6) | st.integers(0, 10**20).map(str)
IDS = st.one_of(
    st.text("ab0\"',;|#% ", min_size=1),
    st.text(st.characters(exclude_categories=["Cc", "Cs"]), min_size=1),
    st.sampled_from(["user", "friend", "target", "item", "id"]),
).filter(lambda text: text == text.strip(" \xa0"))


def read_in_blocks(read, data, cuts, **options):
    """Every read that completes a line becomes a block of its own."""
    with patch.object(blocks, "_FULL_BLOCK", 1):
        return read(data, cuts=cuts, **options)


def is_id(text):
    controls = any(unicodedata.category(character) == "Cc" for character in text)
    return text != "" and text == text.strip(" \xa0") and not controls


@settings(max_examples=300)
@given(st.lists(st.tuples(CELLS, CELLS, CELLS)), st.sampled_from(",;|\t"), LINE_ENDS, CUTS)
def test_quoted_tables_agree_with_the_csv_module(read, rows, separator, line_end, cuts):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=csv.QUOTE_ALL)
    writer.writerows([("source", "comment", "target"), *rows])
    parser = csv.reader(io.StringIO(text.getvalue(), newline=""), delimiter=separator)
    next(parser)
    events, bad_lines, line = [], [], 2
    for source, comment, target in parser:
        if is_id(source) and is_id(target):
            events.append(("friend", source, target, 1))
        elif source or comment or target:
            bad_lines.append(line)
        line = parser.line_num + 1
    reading = read_in_blocks(read, text.getvalue().encode(), cuts)
    assert (reading.events, reading.error) == (events, "")
    assert [rejected.line for rejected in reading.rejected] == bad_lines


@given(st.lists(st.tuples(IDS, IDS)), st.sampled_from(",;|\t"), CUTS)
def test_tables_quoted_only_where_needed(read, rows, separator, cuts):
    rows = [(f"x{source}", target) for source, target in rows]
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("source", "target"), *rows])
    reading = read_in_blocks(read, text.getvalue().encode(), cuts)
    assert reading.events == [("friend", *row, 1) for row in rows]


@settings(max_examples=300)
@given(st.lists(st.tuples(st.sampled_from(["user", "visit", "block"]), IDS, IDS), max_size=4), CUTS)
@example([("user", "target", ""), ("user", "item", "")], [3])
@example([("user", "target", "")], [3])
@example([("visit", "user", "item")], [3])
def test_tabbed_event_lines_keep_any_id(read, rows, cuts):
    events = [row[:2] if row[0] == "user" else row for row in rows]
    data = "".join("\t".join(event) + "\n" for event in events).encode()
    reading = read_in_blocks(read, data, cuts)
    assert (reading.events, reading.rejected, reading.error) == (events, [], "")


@settings(max_examples=500)
@given(
    st.lists(st.sampled_from([*b'\n\n\r\t ,,;""#1207a.-\x00\xc2\xa0\xff', b"rate", b"user"])),
    st.sampled_from([None, "events", "rate", "item", "user"]),
    CUTS,
)
def test_any_bytes_read_alike_however_they_are_split(read, parts, kind, cuts):
    data = b"".join(bytes([part]) if isinstance(part, int) else part for part in parts)
    whole, split = read(data, kind=kind), read_in_blocks(read, data, cuts, kind=kind)
    assert (split.events, split.rejected) == (whole.events, whole.rejected)
    assert split.error == whole.error


@given(st.lists(st.tuples(*[st.from_regex(r"[0-9]{1,21}", fullmatch=True)] * 2)), LINE_ENDS, CUTS)
def test_digits_of_any_length_keep_their_spelling(read, pairs, line_end, cuts):
    data = "".join(f"{first} {second}{line_end}" for first, second in pairs).encode()
    assert read_in_blocks(read, data, cuts).events == [("friend", *pair, 1) for pair in pairs]


@settings(max_examples=500)
@given(
    st.floats().map(repr)
    | st.from_regex(r"[-+]?[0-9]{0,20}\.?[0-9]{0,20}([eE][-+]?[0-9]{1,3})?", fullmatch=True)
    | st.text("19.e-+", max_size=6)
)
@example("9007199254740993.0")
@example("1e999")
def test_numbers_agree_with_float(read, numeral):
    try:
        expected = [("rate", "a", "b", float(numeral))] if math.isfinite(float(numeral)) else []
    except ValueError:
        expected = []
    assert read(f"rate a b {numeral}".encode()).events == expected


@settings(max_examples=500)
@given(
    st.lists(st.sampled_from(b"a\x7f\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xe0\xed\xf0\xf4"), max_size=4)
)
def test_utf8_is_checked_as_python_does(read, inner):
    name = b"<" + bytes(inner) + b">"
    text = name.decode(errors="replace")
    valid = text.encode() == name and is_id(text)
    assert read(b"user " + name, kind="events").events == ([("user", text)] if valid else [])
