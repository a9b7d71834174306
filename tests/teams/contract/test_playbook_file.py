from pathlib import Path

import pytest

from stretto import UsageError
from stretto.teams.contract import load_playbook
from stretto.teams.contract.search import found

EXAMPLE = Path(__file__).parents[3] / "examples" / "contracts" / "playbook.yaml"
OWN = """\
topics:
  付款期限:
    title: 付款期限
    search: [付款 + 日内]
    question: 本条是否约定了付款期限？
    severity: HIGH
    why: 我们每月只付款一次，期限太短就会逾期。
"""
# For each check of the shipped playbooks, a sentence that a contract might have.
SENTENCES = {
    "liability_cap": ("Our liability shall not exceed the fees.", "乙方的赔偿以服务费为限。"),
    "uncapped_liability": ("Buyer's liability is unlimited.", "甲方承担无限责任。"),
    "indemnity": ("Buyer shall indemnify Seller.", "第三方提出索赔的，由乙方赔偿。"),
    "termination_for_convenience": ("We may terminate at any time.", "甲方可随时解除合同。"),
    "termination_for_cause": ("We may terminate if you breach.", "乙方违约的，甲方可解除合同。"),
    "renewal": ("The term renews automatically.", "期满后自动续期。"),
    "renewal_notice": ("It renews unless 60 days' notice is given.", "不续约的，应提前通知。"),
    "assignment": ("Buyer may not assign it.", "未经同意，不得转让本合同。"),
    "change_of_control": ("A change of control needs consent.", "控制权变更的，应经同意。"),
    "exclusivity": ("Buyer shall purchase exclusively from us.", "乙方为独家代理商。"),
    "non_compete": ("Seller shall not compete with Buyer.", "乙方不得经营同类业务。"),
    "non_solicit": ("Neither may solicit the other's employees.", "不得招揽对方员工。"),
    "ip_ownership": ("All deliverables belong to Buyer.", "知识产权归甲方所有。"),
    "licence": ("Seller grants Buyer a licence.", "乙方授予甲方软件使用权。"),
    "penalties": ("Liquidated damages are $100 a day.", "应支付违约金。"),
    "audit": ("Buyer may inspect Seller's books.", "甲方有权查阅账簿。"),
    "insurance": ("Seller shall maintain insurance.", "乙方应当投保。"),
    "minimum_commitment": ("The minimum order is 500 units.", "每年最低采购量为500件。"),
    "governing_law": ("Irish law governs it.", "适用中华人民共和国法律。"),
    "disputes": ("Disputes go to arbitration.", "争议提交仲裁。"),
    "confidentiality": ("Buyer shall keep it confidential.", "双方负有保密义务。"),
    "data_protection": ("Seller shall protect personal data.", "乙方应保护个人信息。"),
    "unilateral_change": ("Seller may increase the fees.", "乙方有权调整价格。"),
    "warranty_disclaimer": ("Seller makes no warranty.", "软件按现状提供。"),
    "lock_in": ("It renews automatically for ten years.", "期满后自动续期五年。"),
    "no_exit": ("Buyer waives its right to terminate.", "甲方放弃解除权。"),
    "rights_grab": ("We may sell your data to anyone.", "乙方有权出售甲方数据。"),
    "no_recourse": ("Buyer waives all claims under this Agreement.", "甲方放弃一切索赔。"),
    "forfeiture": ("Fees are due even if it is not delivered.", "甲方应支付剩余期限的全部费用。"),
    "personal_guarantee": ("Its owner gives a personal guarantee.", "股东承担连带保证责任。"),
    "service_levels": ("Uptime is 99.9%.", "服务可用性不低于99.9%。"),
    "suspension": ("We may suspend your account.", "乙方有权暂停服务。"),
    "security": ("We encrypt it.", "乙方应采取安全措施。"),
    "data_return": ("We delete your data on request.", "乙方应返还数据。"),
    "infringement": ("We defend infringement claims.", "侵犯知识产权的，由乙方赔偿。"),
    "breach_notice": ("We shall report a data breach.", "个人信息泄露的，应立即通知甲方。"),
    "processing_instructions": ("We process data on instructions.", "按甲方指示处理个人信息。"),
    "sub_processors": ("We use no sub-processor.", "未经同意不得转委托。"),
    "unlawful_exclusion": ("We are not liable, even for fraud.", "对人身损害不承担责任。"),
    "resale_prices": ("We set the resale prices.", "零售价不得低于100元。"),
    "improper_payments": ("Neither shall pay bribes.", "禁止商业贿赂。"),
    "definition": ("Confidential Information means all data.", "保密信息是指全部资料。"),
    "exclusions": ("This excludes what is publicly known.", "已公开的信息除外。"),
    "compelled_disclosure": ("It may disclose what is required by law.", "可依法院要求披露。"),
    "purpose": ("Use it only for the Purpose.", "仅可为约定目的使用。"),
    "duration": ("These duties last two years.", "保密期限为三年。"),
    "perpetual_duty": ("These obligations are perpetual.", "保密义务永久有效。"),
    "return_or_destruction": ("It shall destroy all copies.", "应返还全部资料。"),
    "residuals": ("Each may use residuals.", "可使用残留信息。"),
    "reports_to_authorities": ("You shall not contact any regulator.", "乙方不得举报。"),
}


def loaded(folder, text, encoding="utf-8"):
    (folder / "ours.yaml").write_bytes(text.encode(encoding))
    return load_playbook("ours.yaml")


@pytest.mark.parametrize("name", ["commercial", "software", "NDA"])
def test_a_shipped_playbook_works_in_both_languages(name):
    playbook = load_playbook(name)
    for key, check in (playbook.topics | playbook.compliance).items():
        assert [s for s in SENTENCES[key] if not found(check.search, s)] == []
        assert not found(check.search, "Notices must be in writing. 通知应采用书面形式。")
        standard = getattr(check, "standard", None) or check
        texts = check.title, check.question, check.why, getattr(standard, "wording", None)
        assert all(text.en and text.zh for text in texts if text), key


def test_extending_changes_only_what_is_given():
    shipped, own = load_playbook(), load_playbook(EXAMPLE)
    assert own.name == "playbook"
    assert own.topics.keys() ^ shipped.topics.keys() == {"insurance", "payment_period"}
    graver = shipped.topics["renewal"].model_copy(update={"severity": "high"})
    assert own.topics["renewal"] == graver != shipped.topics["renewal"]


def test_a_side_changes_only_its_own_positions(folder):
    own = """
extends: commercial
sides: {landlord: [Lessor]}
topics:
  audit: {sides: {landlord: {severity: critical}}}
  lock_in: {severity: critical}
"""
    playbook = loaded(folder, own)
    audits = [playbook.for_side(side).topics["audit"] for side in ("landlord", "customer", None)]
    assert [audit.severity for audit in audits] == ["critical", "medium", "medium"]
    # The shipped playbook gives the supplier a severity of its own, which the user's outranks.
    assert playbook.for_side("supplier").topics["lock_in"].severity == "critical"


def test_an_override_replaces_a_text_in_both_languages_and_the_opposite_question(folder):
    audit = "extends: commercial\ntopics: {audit: {why: Ours., burdens: 'Who is audited?'}}"
    topic = loaded(folder, audit).topics["audit"]
    assert (topic.why("zh"), topic.burdens("en"), topic.protects) == (
        "Ours.",
        "Who is audited?",
        None,
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_a_playbook_reads_alike_however_it_is_saved(folder, encoding):
    playbook = loaded(folder, OWN.replace("\n", "\r\n"), encoding)
    assert playbook == loaded(folder, OWN)
    assert playbook.topics["付款期限"].severity == "high"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (OWN.replace("severity", "severty"), r"6.*unknown.*severity"),
        (OWN.replace("HIGH", "grave"), r"6.*'critical', 'high'"),
        (OWN.replace("+ 日内", "+"), r"4.*both sides"),
        (OWN.replace("[付款 + 日内]", "付款"), r"4.*a list"),
        (OWN.replace("付款期限:\n", "other:\n"), "reports use this name"),
        (OWN.replace("title: 付款期限", "title: {fr: Délai}"), "en and zh, not fr"),
        ("extends: commercial\ntopics: {renewl: {severity: high}}", "Did you mean 'renewal'"),
        ("extends: commercial\ntopics: {audits: off}", "none to turn off.*audit"),
        ("extends: commercial\ntopics:\n  audit:\n", "no value"),
        ("extends: ../secret.yaml", "only a shipped playbook"),
        ("extends: commercial\ntopics: {audit: {sides: {buyer: {severity: high}}}}", "side buyer"),
        ("extends: nda\ntopics: {licence: {sides: {a: {title: A}}}}", "unknown"),
        ("name: empty", "needs topics"),
        ("- a list", "is a mapping"),
    ],
)
def test_a_fault_is_named_with_its_line(folder, text, said):
    with pytest.raises(UsageError, match=f"(?s)ours.yaml.*{said}"):
        loaded(folder, text)


def test_a_mistyped_name_gets_a_suggestion():
    with pytest.raises(UsageError, match="Did you mean 'commercial'"):
        load_playbook("comercial")
