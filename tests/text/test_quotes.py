import pytest
from hypothesis import given
from hypothesis import strategies as st

from jurystream.model.text import prepare
from jurystream.model.text.quotes import own_passages


def own(text, html=False):
    return " ".join(passage.text for passage in own_passages(text, prepare(text, html)))


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("> Bad words.\nNo", False),
        (">Bad words\r\n> > Bad too\r\nNo", False),
        ("&gt; Bad **words**\nNo", False),
        ('[quote="a, post:3"]\nBad. [quote]Bad too[/quote] Bad still\n[/quote]\nNo', False),
        ("<blockquote><p>Bad words</p></blockquote>No", True),
        ("<div>&gt; Bad words</div><div>No</div>", True),
        ("No https://example.org/these-words-are-bad", False),
    ],
)
def test_what_a_forum_shows_as_a_quotation_is_not_the_authors_own(text, html):
    assert own(text, html) == "No"


@pytest.mark.parametrize(
    "start",
    [">:( ", ">_< ", ">>123 ", "\\> ", "**>** ", "[b]>[/b]", "@bob > ", "https://example.org > ", "[quote]"],
)
def test_a_sign_that_only_looks_like_one_excuses_nothing(start):
    assert own(f"{start}Bad words").endswith("Bad words")


def test_tags_that_are_unclosed_or_inside_code_excuse_nothing():
    assert own("<blockquote>Bad words", html=True) == "Bad words"
    assert own("[code][quote][/code]Bad words[code][/quote][/code]") == "Bad words"


@given(
    st.lists(st.sampled_from(["> ", "\n", "a b. ", "[quote]", "[/quote]", "<br>", "[code]", "&gt;", "@x "]))
)
def test_an_unquoted_passage_always_stays_the_authors_own(parts):
    prepared = prepare(text := "".join(parts))
    assert {passage for passage in prepared.passages if not passage.quoted} <= set(
        own_passages(text, prepared)
    )
