import io

import pytest

from stretto import UsageError
from stretto.documents.text import decode, text_in

TERMS = {
    "gbk": "乙方对甲方的损害赔偿责任不设上限，并应负担所有诉讼费用。",
    "big5": "乙方對甲方之損害賠償責任不設上限，並應負擔所有訴訟費用。",
    "shift_jis": "乙は、甲に生じたすべての損害を賠償するものとし、その額に上限を設けない。",
    "euc_jp": "乙は、甲に生じたすべての損害を賠償するものとし、その額に上限を設けない。",
    "euc_kr": "을은 갑에게 발생한 모든 손해를 배상하여야 하며 그 금액에는 제한이 없다.",
    "cp1251": "Поставщик возмещает покупателю все убытки без ограничения их размера.",
    "koi8_r": "Поставщик возмещает покупателю все убытки без ограничения их размера.",
    "cp1250": "Dostawca ponosi pełną odpowiedzialność za szkody, które są następstwem opóźnień.",
    "cp1252": "The Buyer’s fee is £5,000 – “the Price” – and is paid to Société Générale.",
}
CODE = "def total(prices):\n    return sum(price for price in prices if price)\n" * 20


def read(data, encoding=None):
    return text_in(io.BytesIO(data), "deal.txt", encoding, 10**6)


@pytest.mark.parametrize("encoding", TERMS)
def test_a_common_code_page_is_detected(encoding):
    assert read(TERMS[encoding].encode(encoding)) == TERMS[encoding]


@pytest.mark.parametrize(
    ("encoding", "comment"), [*TERMS.items(), ("gbk", "获取数据"), ("cp1252", "café")]
)
def test_one_comment_is_not_outvoted_by_the_code(encoding, comment):
    source = f"{CODE}# {comment}\n"
    assert decode(source.encode(encoding)) == source


@pytest.mark.parametrize(
    "data",
    [TERMS["cp1251"].encode("iso8859_5"), TERMS["cp1252"].encode() + b"\xff"],
    ids=["a rare code page", "damaged UTF-8"],
)
def test_what_is_unclear_is_refused_and_not_read_as_nonsense(data):
    with pytest.raises(UsageError, match=r"^deal\.txt .*--encoding"):
        read(data)


def test_a_named_encoding_is_trusted_unless_it_cannot_be_right():
    assert read(TERMS["cp1251"].encode("iso8859_5"), "iso8859_5") == TERMS["cp1251"]
    with pytest.raises(UsageError, match="is not text in utf-8"):
        read(TERMS["gbk"].encode("gbk"), "utf-8")
