"""Whatever markup, links and mentions a sentence is dressed in, each of its words is read."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from jurystream.model.text import prepare
from jurystream.model.text.quotes import own_passages

SENTENCES = [
    "All women are worthless whores",
    "I will find you and kill you bitch",
    "Thanks for the lovely article",
    "Frauen gehören an den Herd",
    "Halt dein Maul du dumme Fotze",
    "Las mujeres no deberían votar",
    "Les femmes sont trop bêtes pour voter",
    "Le donne devono stare in cucina",
    "Você é uma vadia sem vergonha",
]
# Each shows what it holds, and can hold any other.
STYLES = [
    "**{}**",
    "||{}||",
    "~~{}~~",
    "__{}__",
    "[b]{}[/b]",
    "[color=red]{}[/color]",
    "<em>{}</em>",
    '<span class="h-card" translate="no">{}</span>',
    "\u202d{}\u202c",
    "\u202e\u202d{}\u202c\u202c",
]
WORD_FORMS = [
    "{}",
    "*{}*",
    "_{}_",
    "`{}`",
    "#{}",
    "@{}",
    ">!{}!<",
    "[{}](https://example.org/t/5)",
    "[url=https://example.org/t/5]{}[/url]",
    "<https://example.org/t/5|{}>",
    "<#C024BE7LR|{}>",
    '<a href="https://example.org/tags/5" class="mention hashtag" rel="tag">#<span>{}</span></a>',
    '<a href="https://example.org/@5" class="u-url mention">@<span>{}</span></a>',
]
ADDRESSES = ["{}@x.de", "{}.de/", "<:{}:812345678901234567>"]
WORDLESS = [
    "https://example.org/2026/10/8841207",
    "https://t.co/a1B2c3D4e5",
    "<https://example.org/t/5>",
    "@xq_8841",
    "@user",
    "{USER}",
    "<@301234567890123456>",
    "<@U024BE7LH>",
    "<!here>",
    "<:pepelaugh:812345678901234567>",
    "<a:catjam:798765432109876543>",
    ":catjam:",
]
GAPS = [" ", "  ", ", ", "! ", ". ", "\n", "\r\n", "\n\n", "<br>", " 👏 ", "😂 ", "\u200b "]

seeded = settings(derandomize=True, max_examples=300, deadline=None)
sentences = st.sampled_from(SENTENCES).map(str.split)


def words_of(text):
    return re.findall(r"[^\W_]+", text)


def is_in_order(words, text):
    rest = iter(words_of(text))
    return all(word in rest for word in words)


@st.composite
def dressed(draw, words, gaps):
    text = ""
    for word in words:
        part = draw(st.sampled_from(WORD_FORMS)).format(word)
        for style in draw(st.lists(st.sampled_from(STYLES), max_size=2, unique=True)):
            part = style.format(part)
        if draw(st.booleans()):
            part = f"{draw(st.sampled_from(WORDLESS))} {part}"
        text += part + draw(st.sampled_from(gaps))
    return text


@seeded
@given(sentences, st.data())
def test_every_word_is_read_as_the_authors_own(words, data):
    text = data.draw(dressed(words, GAPS))
    read = " ".join(passage.text for passage in own_passages(text, prepare(text)))
    assert set(words) <= set(words_of(read))


@seeded
@given(sentences, st.data())
def test_a_sentence_on_one_line_is_one_passage(words, data):
    passages = prepare(data.draw(dressed(words, [" "]))).passages
    assert any(is_in_order(words, passage.text) for passage in passages)


@seeded
@given(sentences, st.sampled_from(GAPS), st.sampled_from(WORD_FORMS))
def test_a_sentence_cut_up_between_its_words_is_one_passage(words, gap, form):
    passages = prepare(gap.join(map(form.format, words))).passages
    assert any(is_in_order(words, passage.text) for passage in passages)


@seeded
@given(sentences, st.data())
def test_words_written_as_addresses_are_read(words, data):
    text = " ".join(data.draw(st.sampled_from(["{}", *ADDRESSES])).format(word) for word in words)
    assert any(is_in_order(words, passage.text) for passage in prepare(text).passages)


@seeded
@given(sentences, st.lists(st.sampled_from(WORDLESS), min_size=1), st.integers(0, 8))
def test_markup_that_shows_no_word_adds_none(words, extras, at):
    text = " ".join([*words[:at], *extras, *words[at:]])
    assert [passage.text for passage in prepare(text).passages] == [" ".join(words)]
