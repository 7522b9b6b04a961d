"""Why a row is no event: the limits, the codes that kernels record, and the words for each."""

from coterie.stream.events.fields import FIELDS, MOST_FIELDS, usage
from coterie.stream.events.kinds import Kind
from coterie.stream.parse.schema import Schema

LONGEST_ID = 1024
LONGEST_LINE = 1 << 20
LONGEST_LABEL = LONGEST_LINE - 2 * LONGEST_ID  # so that it fits a line of an export
DEEPEST_EVENT = 16  # levels of maps and lists

# A row's problem is one of these plus the index of the field at fault; 0 is none.
(
    UNKNOWN_WORD,
    SURPLUS,
    WIDER_THAN_HEADER,
    BAD_QUOTE,
    LONG_LINE,
    MISSING,
    NOT_UTF8,
    NOT_TEXT,
    LONG_TEXT,
    CONTROL,
    PADDED,
    NOT_NUMBER,
    GROUPED,
    NOT_TIME,
    NOT_POSITIVE,
    OFF_THE_GLOBE,
    MALFORMED_EVENT,
    NO_TYPE,
    NOT_SCALAR,
    TOO_DEEP,
    LARGE_EVENT,
    OUT_OF_RANGE,
    NOT_A_SIGN,
    LONG_LABEL,
    OFF_THE_SCALE,
    NOT_A_MARK,
    NOT_A_SETTING,
) = range(MOST_FIELDS, 28 * MOST_FIELDS, MOST_FIELDS)
_REASONS = {
    UNKNOWN_WORD: "expected an event's word first ({words}); a plain table needs --kind",
    SURPLUS: "too many fields for {usage}; fields that hold spaces need tabs between them",
    WIDER_THAN_HEADER: "more cells than the header has; quote a cell that holds the separator",
    BAD_QUOTE: 'a quoted cell does not end at a closing quote; write "" for a quote inside it',
    LONG_LINE: f"the line is longer than {LONGEST_LINE:,} bytes",
    MISSING: "the {field} is missing; expected {usage}",
    NOT_UTF8: "the {field} is not valid UTF-8; name the input's encoding with --encoding",
    NOT_TEXT: "the {field} must be text or a whole number",
    LONG_TEXT: f"the {{field}} is longer than {LONGEST_ID:,} bytes",
    CONTROL: "the {field} holds a control character",
    PADDED: "the {field} starts or ends with a blank",
    NOT_NUMBER: "the {field} is not a finite number",
    GROUPED: "the comma in the {field} could mark decimals or thousands; write 1.234 or 1234",
    NOT_TIME: "the time is neither Unix seconds nor ISO 8601, such as 2024-01-31T12:00:00Z",
    NOT_POSITIVE: "a friendship's weight must be positive; distrust is a trust event",
    OFF_THE_GLOBE: "latitude must be from -90 to 90, and longitude from -180 to 180",
    MALFORMED_EVENT: "not a well-formed map with UTF-8 text and finite numbers",
    NO_TYPE: 'the "type" must be an event\'s word ({words}); maps without one need --kind',
    NOT_SCALAR: "the {field} must be text or a number",
    TOO_DEEP: f"the event is nested more than {DEEPEST_EVENT} levels deep",
    LARGE_EVENT: f"the event is larger than {LONGEST_LINE:,} bytes",
    OUT_OF_RANGE: "an index is not a whole number from 1 to the size given at the top of the file",
    NOT_A_SIGN: "in a dynamic network the third column is 1 to add or -1 to remove",
    LONG_LABEL: f"the {{field}} is longer than {LONGEST_LABEL:,} bytes",
    OFF_THE_SCALE: "the {field} is outside the store's rating_scale; correct it, or widen that",
    NOT_A_MARK: "the hash is not one that an export wrote; to erase someone, write forget USER",
    NOT_A_SETTING: "not a setting and its value in JSON, as an export writes them",
}

_WORDS = ", ".join(kind.word for kind in Kind if kind <= Kind.UNFORGET)


def explain(problem: int, kind: Kind, schema: Schema | None) -> str:
    field, names, expected = problem % MOST_FIELDS, FIELDS[kind], usage(kind)
    if schema and kind == schema.types:
        names, expected = schema.names + names[len(schema.names) :], " ".join(schema.names).upper()
    name = names[field].replace("other", "second user")
    return _REASONS[problem - field].format(field=name, usage=expected, words=_WORDS)
