import pytest

from stretto.teams.contract.search import abridged, found, require_term, sentences


@pytest.mark.parametrize(
    ("term", "text", "matches"),
    [
        ("change of control", "On a Change-of-Control, notify us.", True),
        ("non-compete", "A non compete applies.", True),
        ("assign", "No assignment is allowed.", False),
        ("assign*", "No assignment is allowed.", True),
        ("sign*", "No assignment is allowed.", False),
        ("sell|transfer", "It may not transfer it.", True),
        ("assign* + consent|approval", "Approval is needed to assign.", True),
        ("assign* + consent", "It may assign. No consent is needed.", False),
        ("days' notice", "On 30 days’ notice.", True),
        ("转让 + 同意", "未经同意不得转让。", True),
        ("转让 + 同意", "不得转让。双方同意。", False),
        ("日内", "应在30日内付款。", True),
        ("(a+)b", "aaab", False),
    ],
)
def test_a_term_matches_whole_words_of_one_sentence(term, text, matches):
    assert bool(found([term], text)) is matches


def test_an_abbreviation_ends_no_sentence():
    first, second = "Acme Inc. Holdings pays under Sec. 4.2 in U.S. Dollars.", "Birch does not."
    assert sentences(f"{first} {second}") == [first, second]


def test_any_space_in_a_term_is_a_space():
    assert found(["fee\u3000+\tlate"], "A late fee.") == ["A late fee."]
    with pytest.raises(ValueError, match="needs words"):
        require_term("fee + \t")


@pytest.mark.parametrize(
    ("term", "opening", "filler", "words"),
    [
        ("audit + books", "Acme may,", " as said above,", " audit the books once a year"),
        ("审计 + 账簿", "甲方有权", "按照前述约定，", "每年审计乙方账簿"),
    ],
)
def test_a_long_sentence_keeps_its_opening_and_the_match(term, opening, filler, words):
    sentence = opening + filler * 40 + words + filler * 40

    short = abridged([term], sentence, 150)

    assert short.startswith(opening) and words in short and short.count("…") == 2
    assert len(short) < 160 and abridged([term], words, 150) == words
