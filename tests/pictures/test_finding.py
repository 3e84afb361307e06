import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jurystream.messages import Post
from jurystream.model.sight import MAX_BYTES, UnreadError
from jurystream.pictures.finding import MAX_PICTURES, Reference, references

URL = "https://cdn.example/a.png?w=1&h=2"


def found(text, **fields):
    return [reference.value for reference in references(Post(id="1", text=text, **fields))]


@pytest.mark.parametrize(
    "text",
    [
        '<p><img alt="a > b" src="https://cdn.example/a.png?w=1&amp;h=2"></p>',
        f"<IMG width=640 height=48 SRC={URL} src=second>",
        f"<img\nalt=it's src='{URL}'/> and <img src='{URL}'> again",
        f'<img data-src="{URL}">',
        f'<img src="{URL}" srcset="{URL}, large.png 2x">',
        f'<img srcset="{URL} 2x"',
        f"[IMG width=5]{URL}[/IMG]",
        f'look: ![a cat]({URL} "title")',
    ],
)
def test_a_picture_is_found_in_markup(text):
    assert found(text) == [URL]


@pytest.mark.parametrize(
    "text",
    [
        URL,
        f"[a cat]({URL}) <imgur>",
        f'<img class="emoji only-emoji" src="{URL}"> <img class=wp-smiley src="{URL}">',
        f'<img src="{URL}" width="20" height="20px"> <img alt="no source">',
    ],
)
def test_links_and_emoji_are_no_pictures(text):
    assert found(text) == []


def test_no_attribute_hides_the_picture_that_another_shows():
    assert found('<img src="a.png" data-src="b.png" srcset="c.png 2x">') == ["a.png", "b.png", "c.png"]


def test_a_flood_of_pictures_gives_one_more_than_is_read():
    assert len(found("".join(f"![]({number})" for number in range(5000)), image="x")) == MAX_PICTURES + 1


@given(
    st.lists(
        st.sampled_from(
            ["<img ", "src=", '"', "'", ">", "![", "](", ")", "[img]", "[/img]", "<![", "&#", "a"]
        )
    )
)
def test_any_markup_gives_references_or_none(pieces):
    assert all(isinstance(value, str) for value in found("".join(pieces)))


@given(st.binary(min_size=1, max_size=200))
def test_base64_is_taken_as_any_library_writes_it(data):
    plain = base64.b64encode(data).decode()
    safe = base64.urlsafe_b64encode(data).decode().rstrip("=")
    for value in (plain, safe, base64.encodebytes(data).decode(), f"data:image/png;base64,{plain}"):
        assert not Reference("image", value).is_address
        assert Reference("image", value).decoded() == data


@pytest.mark.parametrize(
    ("value", "fault"),
    [("cat.png", "broken"), ("üüüü", "broken"), ("A" * (MAX_BYTES * 4 // 3 + 4), "too_large")],
    ids=["a name", "not ASCII", "long"],
)
def test_what_is_no_picture_is_refused(value, fault):
    with pytest.raises(UnreadError) as caught:
        Reference("image", value).decoded()
    assert caught.value.sight.fault == fault
