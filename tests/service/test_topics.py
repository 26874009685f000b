from itertools import product
from urllib.parse import unquote

from hypothesis import given, settings
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from sentinel.edges.topics import disjoint_cover, escaped, filter_problem

TOPICS = ["/".join(levels) for depth in (1, 2, 3) for levels in product(["a", "b", "$s"], repeat=depth)]
FILTERS = st.lists(st.sampled_from(["a", "b", "$s", "+", "#"]), min_size=1, max_size=3).map("/".join)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(FILTERS.filter(lambda each: not filter_problem(each)), min_size=1, max_size=4))
def test_every_wanted_topic_matches_exactly_one_subscription(filters):
    cover = disjoint_cover(filters)
    for topic in TOPICS:
        if any(topic_matches_sub(each, topic) for each in filters):
            assert sum(topic_matches_sub(each, topic) for each in cover) == 1


@settings(derandomize=True, deadline=None, database=None)
@given(st.text() | st.just("/" * 250), st.booleans())
def test_any_name_stays_text_in_a_topic(name, keep_levels):
    text = escaped(name, keep_levels=keep_levels)
    assert unquote(text) == name
    assert text.isprintable()
    assert not {"+", "#"} & set(text)
    assert text.count("/") <= 100 * keep_levels
