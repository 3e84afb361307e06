import pytest
from hypothesis import given
from hypothesis import strategies as st

from jurystream.model.text import model_input, prepare

S = "Frauen gehören an den Herd."
MARKUP = [
    "[quote]",
    "[/quote]",
    "[b]",
    "[url=a b]",
    "[/url]",
    "[",
    "](",
    ")",
    "**",
    "_",
    "||",
    ">!",
    "!<",
    "<i>",
]
MARKUP += ["<script>", "</script>", "-->", "🇩", "🇪", "Ã±", "@you_are_nice", "http://a.org/she-is-here.Now"]
AWKWARD = st.lists(
    st.sampled_from([*"aF4 .!\n>@#<&;\u200b\u0308\ud83d\0а😂", "<b>", "</p>", "&amp;", "https://", "<!--"])
    | st.sampled_from(MARKUP)
    | st.characters()
).map("".join)


def read(text, html=False, lang="de"):
    return model_input(prepare(text, html).passages, lang)


@pytest.mark.parametrize(
    "disguise",
    [
        "Fr\u200bau\u00aden geh\u2060ören an den Herd.",
        "Frаuеn gеhören an den Нerd.",
        "F r a u e n gehören an den H.e.r.d.",
        "F r a u e n  g e h ö r e n  a n  d e n  H e r d.",
        "Fr4uen geh\u00f6r3n an den H3rd.",
        "Frauen geho\u0308ren an den Herd.",
        "𝐅𝐫𝐚𝐮𝐞𝐧 gehören an den Ｈｅｒｄ.",
        "F̷r̶a̵u̷e̴n̴ gehören an den Herd.",
        "F  r  a  u  e  n gehören an den H,e,r,d.",
        "Fr**au**en\u3164gehööören an den Herd.",
        "\u202e" + S[::-1],
        "@Frauen_gehören @an @den @Herd.",
        "Fraaaaauen gehören an den Herd.",
        "@anna_b: Frauen gehören an den Herd. https://example.org/a?b=1",
        "Frauen gehören\u00a0an den Herd. www.example.org {USER}",
        "Fra\0uen gehören an den Herd.",
    ],
)
def test_a_disguise_reads_as_the_plain_sentence(disguise):
    assert read(disguise) == S


@pytest.mark.parametrize(
    "markup",
    [
        "Fr<b>au</b>en geh&ouml;ren an den Herd.",
        '<p>Fr<i title=">">a</i>u<!-- > -->en gehören\nan den Herd.</p>',
    ],
)
def test_markup_inside_a_word_is_dropped_and_the_span_is_in_the_text_as_sent(markup):
    text = f"<p>Guten Tag 😀</p>{markup}"
    prepared = prepare(text, html=True)
    assert prepared.passages[1].text == S
    start, end = prepared.span(prepared.passages[1])
    assert text[start:end] == markup.removeprefix("<p>").removesuffix("</p>")


@pytest.mark.parametrize(
    "text", ["Das kostet 50 Euro, z. B. am 3. Mai.", "Covid19 und 1 < 2", "Женщины умеют всё"]
)
def test_ordinary_text_is_left_alone(text):
    assert read(text) == text


def test_emoji_are_spelt_out_in_the_language_of_the_post():
    assert "schwein" in read("Du 🐷🐷🐷")
    assert read("You 🐷🐷🐷", lang="en").count("pig") == 1


@pytest.mark.parametrize(
    ("text", "html"), [("> Zitat\nAntwort", False), ("<blockquote><p>Zitat</p></blockquote>Antwort", True)]
)
def test_quoted_passages_are_marked(text, html):
    assert [(p.text, p.quoted) for p in prepare(text, html).passages] == [("Zitat", True), ("Antwort", False)]


@pytest.mark.parametrize("text", ["", " \n\t", "\u200b\u3164", "https://example.org"])
def test_a_post_with_nothing_to_read_has_no_passages(text):
    assert prepare(text).passages == []


@pytest.mark.parametrize(
    "text", ["<!--> {} <!-- -->", "<!-- --!> {} -->", '<a x=a="> {} ">', '<img alt="{}">']
)
def test_what_a_browser_shows_is_read(text):
    assert S in read(text.format(S), html=True)


@pytest.mark.parametrize("text", ["Du dumme.sau/schlampe", "Hallo. (.)(.)"])
def test_nothing_but_links_and_mentions_is_dropped(text):
    assert read(f"https://t.co/0123456789{text}") == text


def test_a_passage_is_found_after_many_repeats_of_another():
    prepared = prepare("Der Bus kam. " * 900 + S)
    assert prepared.span(prepared.passages[-1]) == (13 * 900, 13 * 900 + len(S))


def test_every_word_of_a_run_on_post_is_in_a_passage():
    words = [f"wort{number}2" for number in range(3000)]
    assert read(" ".join(words)).split() == words


@given(AWKWARD, st.booleans())
def test_passages_are_clean_lines_with_spans_in_order(text, html):
    prepared = prepare(text, html)
    spans = [prepared.span(passage) for passage in prepared.passages]
    assert all(0 <= start < end <= len(text) for start, end in spans)
    running = [span for span, passage in zip(spans, prepared.passages, strict=True) if not passage.aside]
    assert running == sorted(running)
    lines = model_input(prepared.passages, "de").encode().split(b"\n")
    assert len(lines) == max(1, len(spans))


@pytest.mark.parametrize(
    "unit", ["<!--", "[quote]", "[b x=", "[a](/", "*a", ">!", "<script>", "womenare", "🇩"]
)
def test_words_after_a_flood_of_markup_are_read(unit):
    assert S in read(f"{unit * (100_000 // len(unit))}\n{S}")


@given(st.lists(st.sampled_from([*MARKUP, " ", "\n", "😂 "])).map("".join))
def test_evidence_points_at_the_sentence_whatever_markup_comes_before(markup):
    text = f"{markup} \n{S}"
    prepared = prepare(text)
    (passage,) = (passage for passage in prepared.passages if S in passage.text)
    assert text[slice(*prepared.span(passage))].endswith(S)


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("you are a b i t c h", "you are a bitch"),
        ("I will killlll you", "I will kill you"),
        ("5hut up, $lut", "shut up, slut"),
        ("Fr*uen sollte man verg*waltigen", "Frauen sollte man vergewaltigen"),
        ("\u202e\u202dAll women are whores", "All women are whores"),
        ("C'est une s@lope", "C'est une salope"),
        ("Sei una tr0ia", "Sei una troia"),
        ("Você é uma v a d i a", "Você é uma vadia"),
        ("Frauen! sind! dumm!", "Frauen sind dumm!"),
        ("Women\nshould\nnot\nvote", "Women should not vote"),
        ("Las 👏 mujeres 👏 son 👏 tontas", "Las mujeres son tontas 👏"),
    ],
)
def test_a_spelling_reads_as_it_is_meant(text, plain):
    assert [passage.text for passage in prepare(text).passages] == [plain]


@pytest.mark.parametrize(
    "text",
    [
        "my mp3s and my 1st mp3player",
        "por x o y motivo",
        "Die@welt schreibt das",
        "die fürsorglichen Leute aus Absurdistan",
        "ein kollektivistischer Ansatz",
        "Justificable",
        "ça gêne, così è, não põe",
    ],
)
def test_a_real_spelling_is_not_taken_for_a_disguise(text):
    assert read(text) == text
