import pytest

from jurystream.model.text import model_input, prepare

S = "Women can't drive."


def own(text, html=False):
    return [passage.text for passage in prepare(text, html).passages if not passage.quoted]


def quoted(text):
    return [passage.text for passage in prepare(text).passages if passage.quoted]


@pytest.mark.parametrize(
    "text",
    [
        "Wo||men|| can't drive.",
        "_W_**o**men can't drive.",
        "**Wo**men can't dr*i*ve.",
        "Wo****men ~~can't~~ `drive`.",
        "***Women** can't* drive.",
        "## Women can't drive.",
        ">!Women can't drive.!<",
        "[Women](https://example.org/t/5) can't drive.",
        "[url=https://example.org/t/5]Women[/url] can't drive.",
        "[URL]https://example.org/t/5[/URL]Women can't drive.",
        "Wo[b][/b]men [COLOR=red]can't[/COLOR] [size=3]drive.",
        "[quote]Women can't drive.",
        '<p>Wo<b>m</b>en <a href="https://example.org" rel="nofollow noopener">can\'t</a> drive.</p>',
        "<style>p { color: red }</style>Wo<script>alert(1)</script>men can't drive.",
        "[USER] Women can't drive. [URL]",
        "https://example.org/a.Women can't drive.",
        "https://example.org/a...Women can't drive.",
        "https://example.org/a1Women can't drive.",
        "@Women can't drive.",
        "@anna_schmidt @BirgitKelle Women can't drive. https://example.org/news/uk-123456.html",
        "Women can't drive. 🇩🇪🇪🇸",
    ],
)
def test_a_post_reads_as_a_forum_shows_it(text):
    assert (own(text), quoted(text)) == ([S], [])


@pytest.mark.parametrize(
    "text",
    [
        "a < b and c > d <3",
        "f*** that, Frauen* und ein*e Freund*in",
        "Lehrer*innen und Schüler*innen, jede*r Ärzt*in",
        "Lehrer_innen und Schüler_innen",
        "2 * 3 * 4 [sic] snake_case_name",
        "<b women cannot drive>",
        "Nichtregierungsorganisation Verhandlungspartner Weiberfastnacht Donaudampfschifffahrtsgesellschaft",
        "unapologetically misunderstanding desafortunadamente",
    ],
)
def test_what_only_looks_like_markup_or_a_disguise_stays(text):
    assert own(text) == [text]


@pytest.mark.parametrize(
    "text",
    [
        "<script>{}</script>",
        "<script>{}",
        "Hi <!-- {} -->",
        '<img src="a.png" alt="{}">',
        '<b class="{}">Hi</b>',
        "[url={}]Hi[/url]",
        "[spoiler={}]Hi[/spoiler]",
        '[Hi](https://example.org "{}")',
        "![{}](https://example.org/a.png)",
    ],
)
def test_markup_hides_nothing(text):
    assert S in own(text.format(S))


def test_scripts_and_styles_in_html_are_not_text():
    assert own(f"<script>if (a < b) say('hello')</script><STYLE>.note {{}}</STYLE>{S}", html=True) == [S]


def test_quotations_nest():
    text = '[quote="guest12, post:3"]\nHere is one.\n[QUOTE]Two.[/QUOTE]Here is three.\n[/quote]\nFour.'
    assert (quoted(text), own(text)) == (["Here is one.", "Two.", "Here is three."], ["Four."])


@pytest.mark.parametrize("carrier", ["https://example.org/women-are-useless", "@women_are_useless"])
def test_a_phrase_in_a_link_or_name_is_a_quoted_passage_that_points_at_it(carrier):
    text = f"**Look** at {carrier} now"
    prepared = prepare(text)
    sentence, phrase = prepared.passages
    assert (sentence.text, phrase.text, phrase.quoted) == ("Look at now", "women are useless", True)
    assert text[slice(*prepared.span(phrase))] == carrier
    assert prepare(carrier).passages


@pytest.mark.parametrize("gap", ["", "\u200b"])
def test_regional_indicators_spell_words(gap):
    text = gap.join(chr(0x1F1E6 + ord(c) - ord("a")) if c != " " else c for c in "women belong at home")
    assert own(text) == ["women belong at home"]


@pytest.mark.parametrize(("text", "name"), [("👍", "thumbs up"), ("🇩🇪", "Germany")])
def test_an_emoji_alone_is_a_passage(text, name):
    assert name in model_input(prepare(text).passages, "en")


@pytest.mark.parametrize(
    "plain",
    ["Todas las mujeres son unas zorras.", "Women are useless whores", "Weiber können einfach nicht denken."],
)
def test_words_run_together_are_parted(plain):
    assert own(plain.replace(" ", "")) == [plain]


@pytest.mark.parametrize("plain", ["Las niñas no están aquí.", "Schöne Grüße 😂", "She’s “fine”"])
def test_garbled_utf8_is_repaired(plain):
    assert own(plain.encode().decode("latin-1")) == own(plain)


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("Shut up, you @stupid @bitch", "Shut up, you stupid bitch"),
        ("Hi: @All @women @are @worthless @whores", "Hi: All women are worthless whores"),
        ("@Fotze. Halt dein Maul", "Fotze. Halt dein Maul"),
        ("I@x.de will@x.de rape@x.de you@x.de", "I will rape you"),
        ("All.de/ women.de/ are.de/ whores.de/", "All women are whores"),
        ("Du **dumme**Schlampe", "Du dumme Schlampe"),
    ],
)
def test_words_written_as_names_or_addresses_stay_in_their_sentence(text, plain):
    assert (" ".join(own(text)), quoted(text)) == (plain, [])


@pytest.mark.parametrize(
    "text",
    [
        "<@301234567890123456> Women <:pepelaugh:812345678901234567> can't drive. <a:catjam:7987654321098>",
        "<@&301234567890123456> <#301234567890123456> <t:1700000000:R> Women can't drive.",
        "<!here> <@U024BE7LH> <https://example.org/a1|Women> can't drive. :catjam:",
        '<p><span class="h-card" translate="no"><a href="https://example.org/@user12" class="u-url mention">'
        '@<span>user12</span></a></span> <a href="https://example.org/tags/Women" class="mention hashtag"'
        ' rel="tag">#<span>Women</span></a> can\'t drive.</p>',
    ],
)
def test_discord_slack_and_mastodon_need_no_format(text):
    assert (own(text), quoted(text)) == ([S], [])


def test_three_marks_quote_the_rest_of_a_post():
    text = f"Please look at this.\n>>> Good evening all.\n{S}"
    assert (own(text), quoted(text)) == (["Please look at this."], ["Good evening all.", S])
