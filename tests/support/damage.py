"""Inputs that are nearly right, which get further into a parser than noise does."""

from copy import deepcopy

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

quickly = settings(deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))

_AWKWARD = ("", "*", "arn:", "arn:aws:iam::123456789012:role/", "%", "a/b/c", "é", "x" * 3000)
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=20) | st.sampled_from(_AWKWARD),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner),
    max_leaves=4,
)


def _places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


@st.composite
def damaged(draw, documents):
    """One of the documents, with a few of its parts removed or replaced by any JSON."""
    holder = [deepcopy(documents[draw(st.integers(0, len(documents) - 1))])]
    for _ in range(draw(st.integers(1, 3))):
        places = list(_places(holder))[::-1]
        parent, key = places[draw(st.integers(0, len(places) - 1))]
        if parent is not holder and draw(st.integers(0, 3)) == 3:
            del parent[key]
        else:
            parent[key] = draw(anything)
    return holder[0]
