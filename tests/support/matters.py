"""A small contract and a playbook of the tests' own, so that a shipped one can change freely."""

import stretto
from stretto import Budget
from stretto.teams.contract import Matter, contract, document_from_text
from stretto.teams.contract.playbook import Playbook

CONTRACT = """\
This agreement is between Acme Hosting Ltd ("Supplier") and Birch Retail Ltd ("Customer").

1. Definitions. "Losses" means all costs of any kind.

2. Services. Supplier shall host the shop. Supplier will keep it running.

7. Liability. Customer shall pay on time. Customer's liability for Losses is unlimited, despite Section 2.

8. Term. Customer may end this at any time. Otherwise it renews each year.

9. Law. This agreement is governed by the laws of England.
"""  # noqa: E501
UNLIMITED = "Customer's liability for Losses is unlimited, despite Section 2."
FAIR = {"en": "Each party's liability is capped.", "zh": "各方的责任设有上限。"}


def check(title, search, severity, **more):
    texts = {"title": title, "question": f"Is it about {title}?", "why": f"{title} matters."}
    return texts | {"search": search, "severity": severity} | more


PLAYBOOK = Playbook.model_validate(
    {
        "name": "test",
        "topics": {
            "uncapped_liability": check(
                "No cap",
                ["unlimited", "不设上限"],
                "high",
                burdens="Whose liability?",
                standard={
                    "position": "Liability is capped.",
                    "question": "Is it fair?",
                    "wording": FAIR,
                    "how": "replace",
                },
            ),
            "renewal": check("Renewal", ["renews"], "medium"),
            "governing_law": check(
                "Law",
                ["governed", "适用"],
                "low",
                missing={"severity": "medium", "why": "Name one."},
                standard={"position": "A law is named.", "wording": "The law of [place] governs."},
            ),
        },
        "compliance": {
            "price_fixing": check(
                "Fixed prices", ["resale"], "critical", kind="forbids", source="Pricing Act, Art. 4"
            ),
            "breach_notice": check(
                "Breach notice", ["notify"], "medium", kind="requires", when=["personal data"]
            ),
        },
    }
)


def matter(text=CONTRACT, template=None, **options):
    template = template and document_from_text(template, "template.txt")
    return Matter(document_from_text(text), PLAYBOOK, template=template, **options)


def reviewed(model, text=CONTRACT, *, id=None, **options):
    flow_input = matter(text, **options)
    return stretto.run(contract, flow_input, model=model, id=id, budget=Budget(calls=None))


def on(result, number):
    (finding,) = (finding for finding in result.output.findings if finding.number == number)
    return finding


def missing(result):
    return [finding.title for finding in result.output.findings if finding.clause is None]


def asked(model, agent):
    return [request.text for request in model.requests if request.agent == agent]
