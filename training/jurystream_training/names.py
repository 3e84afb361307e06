"""Put a name where a post says "she" or "that woman", so that a model learns that a name may mean a woman."""

import random
import re

# Common given names and surnames. They are paired at random, and stand for nobody.
GIVEN = {
    "de": "Anna Julia Katrin Sabine Petra Lena Sarah Claudia Monika Birgit Laura Heike Nina Eva Ayşe",
    "en": "Emma Sarah Jessica Karen Emily Rachel Megan Linda Susan Olivia Priya Chloe Amanda Nicole Aisha",
    "es": "María Carmen Lucía Ana Isabel Laura Marta Elena Paula Cristina Rocío Sofía Pilar Irene Inés",
    "fr": "Marie Camille Sophie Julie Claire Nathalie Léa Isabelle Manon Sandrine Chloé Aurélie",
    "it": "Giulia Francesca Chiara Sara Laura Valentina Elena Paola Alessia Martina Silvia Federica",
    "pt": "Maria Ana Juliana Fernanda Camila Beatriz Mariana Patrícia Larissa Joana Aline Letícia",
}
FAMILY = {
    "de": "Müller Schmidt Wagner Becker Hofer Gruber Krüger Neumann Lang Berger Yilmaz Winkler Roth Brandt",
    "en": "Smith Jones Taylor Brown Wilson Walker Patel Murphy Collins Hughes Bennett Reed Foster Nguyen",
    "es": "García López Martínez Sánchez Romero Torres Navarro Díaz Ortega Molina Vargas Castillo Rojas",
    "fr": "Martin Bernard Dubois Moreau Laurent Lefèvre Garnier Rousseau Girard Benali",
    "it": "Rossi Russo Ferrari Esposito Bianchi Romano Colombo Ricci Greco Conti",
    "pt": "Silva Santos Oliveira Souza Pereira Costa Almeida Ribeiro Carvalho Gomes",
}
A_WOMAN = {
    lang: re.compile(rf"\b(?:{pattern})\b(?!['’])", re.IGNORECASE)
    for lang, pattern in {
        "de": r"die(?:se)? (?:Frau|Dame)(?! (?-i:[A-ZÄÖÜ]))|sie(?= (?:ist|hat|soll|gehört|kann|muss))",
        "en": r"she|th(?:is|at) (?:woman|lady|girl|chick)",
        "es": r"ella|es[at]a (?:mujer|señora|tía|chica)",
        "fr": r"elle|cette (?:femme|fille|dame)",
        "it": r"lei|que(?:st|ll)a (?:donna|ragazza|signora)",
        "pt": r"ela|es[st]a (?:mulher|menina|senhora)",
    }.items()
}


def with_a_name(text: str, lang: str, rng: random.Random) -> str:
    if lang not in A_WOMAN:
        return text
    given, family = rng.choice(GIVEN[lang].split()), rng.choice(FAMILY[lang].split())
    return A_WOMAN[lang].sub(rng.choice([f"{given} {family}", given, family]), text, count=1)
