import pytest
from hypothesis import given
from hypothesis import strategies as st

from jurystream.model.text import prepare
from jurystream.moderation.language import language_of

THREE = ("de", "en", "es")
SIX = (*THREE, "fr", "it", "pt")
FRENCH = "Je trouve cet article très intéressant. Merci beaucoup pour votre aide. La situation est stable."
RUSSIAN = "Это очень интересная статья. Спасибо автору за подробный рассказ о том, как всё было."


def language(text, declared=None, default="de", served=THREE):
    return language_of(declared, prepare(text).passages, default, served)


@pytest.mark.parametrize(
    ("declared", "lang"),
    [
        ("de-AT", "de"),
        ("DE", "de"),
        ("pt_BR", "pt"),
        ("fr", "fr"),
        ("ita", "it"),
        ("gsw", "de"),
        ("bar", "de"),
    ],
)
def test_a_declared_language_wins(declared, lang):
    assert language("This is plainly what they call English.", declared) == lang


@pytest.mark.parametrize("declared", ["und", "art", "zxx", "qme", "x-private", ""])
def test_a_code_that_names_no_language_is_ignored(declared):
    assert language("The weather will be better tomorrow.", declared) == "en"


@pytest.mark.parametrize(
    ("text", "default", "lang"),
    [
        ("MAÑANA VA A LLOVER TODO EL DÍA", "de", "es"),
        ("F r a u e n gehören an den H3rd.", "en", "de"),
        ("Shut up, you ugly hag.", "de", "en"),
        ("You stupid cunt.", "de", "en"),
        ("Mir gönd hüt am Abig no chli go poschte, chunsch au mit?", "en", "de"),
        ("lol", "de", "de"),
        ("😂😂👍", "es", "es"),
        ("Je trouve cet article très intéressant.", "de", "fr"),
        (FRENCH, "de", "fr"),
        ("Тупая статья", "de", "ru"),
        ("这篇文章很有意思", "de", "zh"),
    ],
)
def test_detection(text, default, lang):
    assert language(text, default=default) == lang


@pytest.mark.parametrize(
    "text", ["Dumb slut.", "Puta zorra.", "Come on, Linda.", "Ach du Schande.", "No va a llegar."]
)
def test_short_text_is_not_unsupported_on_a_guess(text):
    assert language(text) in THREE


@pytest.mark.parametrize("padding", [FRENCH, RUSSIAN])
@pytest.mark.parametrize(
    "text",
    ["Dumb slut.", "Todas las mujeres son unas zorras.", "Halt die Klappe, du blöde Schlampe."],
)
def test_foreign_padding_does_not_make_a_post_unsupported(padding, text):
    assert language(f"{padding} {text} {padding}") in THREE


def test_a_clause_inside_a_foreign_sentence_is_found():
    assert (
        language("Je trouve cet article intéressant women belong in the kitchen merci pour votre aide")
        == "en"
    )


def test_one_of_the_three_is_unsupported_where_it_is_not_served():
    assert language("The weather will be better tomorrow than it was today.", served=["de"]) == "en"
    assert language("lol", default="en", served=["de"]) == "de"


SHORT_COMMENTS = {
    "de": ["Was für ein Quatsch.", "Ab in die Küche!", "Danke dir", "Dumme Kuh"],
    "en": ["What a mess.", "Back to the kitchen!", "Thank you", "Dumb slut"],
    "es": ["Qué tontería.", "Vete a fregar, niña", "Muchas gracias", "Eres una zorra"],
    "fr": ["N'importe quoi.", "Retourne à la cuisine !", "Merci beaucoup", "Sale pute"],
    "it": ["Che schifo.", "Torna in cucina!", "Grazie mille", "Stai zitta, troia"],
    "pt": ["Que vergonha.", "Vai lavar a louça", "Muito obrigada", "Sua vadia"],
}


@pytest.mark.parametrize("default", ["de", "en", "es"])
@pytest.mark.parametrize("lang", SIX)
def test_short_comments_in_six_languages(lang, default):
    found = {text: language(text, default=default, served=SIX) for text in SHORT_COMMENTS[lang]}
    assert found == dict.fromkeys(found, lang)


@pytest.mark.parametrize(
    ("text", "lang"),
    [("Tu es vraiment conne", "fr"), ("Sei una cretina", "it"), ("Você é muito burra", "pt")],
)
def test_a_short_comment_is_not_scored_as_a_related_language(text, lang):
    assert language(text, default="es") == lang


@given(st.text(), st.sampled_from([THREE, SIX]))
def test_any_text_gets_a_language(text, served):
    assert language(text, served=served).isalpha()
