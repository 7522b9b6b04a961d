"""Tables as people save them give the clean file's events, or a message."""

import pytest

RATINGS = [("rate", "1", "10", 3.5), ("rate", "2", "007", 4)]
FRIENDS = [("friend", "ann", "bob", 1), ("friend", "bob", "cy", 1)]


@pytest.mark.parametrize(
    "text",
    [
        "1 10 3.5\n2 007 4",
        "  1   10\t3.5\r\n\r\n2 007 4 \r\n",
        "1,10,3.5\r2,007,4\r",
        "1, 10, 3.5,\n,,,\n2, 007, 4,\n",
        "1;10;3,5\n2;007;4\n",
        "1 10 3,5\n2 007 4\n",
        "1|10|.35e1\n2|007|+4\n",
        '"1","10","3,5"\n"2","007","4"\n',
        "\ufeffuserId,movieId,rating\n1,10,3.5\n2,007,4\n",
        "RATING\tItem ID\tUser ID\n3.5\t10\t1\n4\t007\t2\n",
        "user_id:token\titem_id:token\trating:float\n1\t10\t3.5\n2\t007\t4\n",
        "user item rating\n1 10 3.5\n2 007 4\n",
        ",user,item,rating\n0,1,10,3.5\n1,2,007,4\n",
        "wer;was;Note\n1;10;3,5\n2;007;4\n",
        "sep=;\nuser;item;rating\n1;10;3,5\n2;007;4\n",
        "Ratings by user and item\nMade on 1 May\n\nuser,item,rating\n1,10,3.5\n2,007,4\n",
        "Our ratings,,\n,,\nuser,item,rating\n1,10,3.5\n2,007,4\n",
        "Ratings of the town\n1 10 3.5\n2 007 4\n",
        "# made by hand\n% and checked\n1 10 3.5\n# halfway\n2 007 4\n",
        "user,item,rating\n1,10,3.5\n\ufeffuser,item,rating\n2,007,4\n",
    ],
)
def test_ratings_saved_in_many_ways(read, text):
    reading = read(text.encode(), kind="rate")
    assert (reading.events, reading.rejected, reading.error) == (RATINGS, [], "")


@pytest.mark.parametrize(
    "text",
    [
        "ann bob\nbob cy\n",
        "ann,bob\nbob,cy\n",
        "ann\xa0; bob\nbob ;cy\n",
        "user\tfriend\nann\tbob\nbob\tcy\n",
        "friend,user\nbob,ann\ncy,bob\n",
        "Person A,Person B\nann,bob\nbob,cy\n",
        "Target;Source;Type\nbob;ann;Undirected\ncy;bob;Undirected\n",
        ":END_ID(Person),:START_ID(Person),:TYPE\nbob,ann,KNOWS\ncy,bob,KNOWS\n",
        "Source,Target,Type,Id,Label,timeset,Weight\nann,bob,Directed,0,,,1\nbob,cy,Directed,1,,,1\n",
        "  a  |  b\n-----+-----\n ann | bob\n bob | cy\n(2 rows)\n\nTime: 3 ms\n",
        ":START_ID,:END_ID\nann,bob\nbob,cy\n",
        "My friends\nExported today\nfrom,to\nann,bob\nbob,cy\n",
        "friend list\nsource,target\nann,bob\nbob,cy\n",
        "Friends of the town\nann bob\nbob cy\n",
        "friend,ann,bob\nfriend,bob,cy\n",
    ],
)
def test_friends_saved_in_many_ways(read, text):
    reading = read(text.encode())
    assert (reading.events, reading.rejected, reading.error) == (FRIENDS, [], "")


@pytest.mark.parametrize(
    "rows",
    [
        [("user1", "user2"), ("user2", "user3")],
        [("ann", "bob"), ("1", "2"), ("cy", "di")],
        [("ann", "2"), ("1", "2")],
        [("12 Main St", "Agent 7"), ("Ann Lee", "Bob Ray")],
    ],
)
def test_a_first_row_is_not_lost_as_a_header(read, rows):
    data = "\n".join(map(",".join, rows)).encode()
    assert read(data).events == [("friend", *row, 1) for row in rows]


def test_ids_may_start_with_an_events_word(read):
    assert read(b"user 1\tuser 2\nuser 2\tuser 3\n").users == ["user 1", "user 2", "user 3"]
    assert read(b"friend a\tb\nfriend c d\n").users == ["c", "d"]


def test_unnamed_columns_are_ignored_with_a_note(read):
    reading = read(b"1 2 1700000000\n")
    assert reading.events == [("friend", "1", "2", 1)]
    assert "ignored the columns after the first 2" in reading.notes[0]
    assert read(b"1 2 -1\n3 4\n", kind="trust").events == [
        ("trust", "1", "2", -1),
        ("trust", "3", "4", 1),
    ]


def test_ids_saved_as_floats_are_kept_with_a_note(read):
    reading = read(b"1.0,2.0\n")
    assert reading.users == ["1.0", "2.0"]
    assert "1.0 is not the id 1" in reading.notes[0]


def test_named_columns(read):
    reading = read(b"1 10 x 3.5\n2 007 y 4\n", kind="rate", columns="user,item,-,value")
    assert (reading.events, reading.notes) == (RATINGS, [])
    reading = read(b"user,venue,date,mood\na,b,1970-01-01 00:01,good\n", kind="visit")
    assert reading.events == [("visit", "a", "b", 60)]
    assert "mood" in reading.notes[0]


def test_items(read):
    data = b'1,Toy Story,A|B|C\n2,"Good, ""Bad""\nUgly",\n'
    expected = [("item", "1", "Toy Story", "A|B|C"), ("item", "2", 'Good, "Bad" Ugly')]
    assert read(data, kind="item").events == expected
    assert read(b"movieId,title,genres\n" + data, kind="item").events == expected


@pytest.mark.parametrize("header", ["", "user\n", "User ID\n"])
def test_a_list_of_ids(read, header):
    assert read(f"{header}Ann Lee\nforget\n7\n".encode(), kind="user").users == [
        "Ann Lee",
        "forget",
        "7",
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [("1,10,3,5", "more cells"), ('1,"10,3', "quote"), ("Total,,7.5", "missing")],
)
def test_a_bad_row_spoils_no_other(read, row, cause):
    reading = read(f'user,item,rating\n1,10,3.5\n{row}\n2,"007",4\n'.encode(), kind="rate")
    (rejected,) = reading.rejected
    assert (reading.events, rejected.line, rejected.text) == (RATINGS, 3, row)
    assert cause in rejected.reason


def test_ratings_are_not_taken_for_friendships(read):
    reading = read(b"userId,movieId,rating\n1,10,3.5\n")
    assert reading.events == []
    assert "--kind rate" in reading.error
