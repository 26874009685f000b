from itertools import product
from urllib.parse import unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from sentinel.formats.topics import escaped, filter_problem, subscriptions_for
from sentinel.mqtt.copies import Copies
from sentinel.records import SECOND_NS

TOPICS = ["/".join(levels) for depth in (1, 2, 3) for levels in product(["a", "b", "$s"], repeat=depth)]
FILTERS = st.lists(st.sampled_from(["a", "b", "$s", "+", "#"]), min_size=1, max_size=3).map("/".join)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(FILTERS.filter(lambda each: not filter_problem(each)), min_size=1, max_size=4))
def test_the_subscriptions_match_what_was_asked_and_no_more(filters):
    subscriptions = subscriptions_for(filters)
    copies = Copies(subscriptions)
    assert set(subscriptions) <= set(filters)
    for topic in TOPICS:
        matches = sum(topic_matches_sub(each, topic) for each in subscriptions)
        assert bool(matches) == any(topic_matches_sub(each, topic) for each in filters)
        assert copies.subscriptions(topic) == max(matches, 1)


def test_copies_are_skipped_and_a_device_that_repeats_itself_is_not():
    def kept(payloads, every_ns=0):
        copies = Copies(["a/+", "+/b"])
        return "".join(
            each for n, each in enumerate(payloads) if not copies.is_copy("a/b", each.encode(), n * every_ns)
        )

    assert kept("11111122") == "1112"
    assert kept("1222333") == "1222333"
    assert kept("1111", every_ns=5 * SECOND_NS) == "1111"


@pytest.mark.parametrize("parted_by", ["a new connection", "a stall"])
def test_one_copy_that_is_parted_from_its_message_lets_no_others_through(parted_by):
    copies = Copies(["a/+", "+/b"])
    assert not copies.is_copy("a/b", b"parted", 0)
    if parted_by == "a new connection":
        copies.connecting()
    copies.is_copy("a/b", b"parted", 5 * SECOND_NS)

    skipped = [copies.is_copy("a/b", b"%d" % (number // 2), 6 * SECOND_NS) for number in range(100)]
    assert skipped == [False, True] * 50


def test_a_message_that_is_sent_again_at_once_is_not_taken_for_its_own_copy():
    copies = Copies(["a/+", "+/b"])
    copies.is_copy("a/b", b"1", 0)
    copies.connecting()
    assert [copies.is_copy("a/b", b"1", SECOND_NS) for _ in range(2)] == [False, True]


@settings(derandomize=True, deadline=None, database=None)
@given(st.text() | st.just("/" * 250), st.booleans())
def test_any_name_stays_text_in_a_topic(name, keep_levels):
    text = escaped(name, keep_levels=keep_levels)
    assert unquote(text) == name
    assert text.isprintable()
    assert not {"+", "#"} & set(text)
    assert text.count("/") <= 100 * keep_levels
