"""A short slice of what `schemathesis run` does. docs/benchmarks.md has the whole command."""

import schemathesis
from hypothesis import Phase, given, settings
from pydantic import BaseModel
from schemathesis.specs.openapi.checks import ignored_auth, positive_data_acceptance

from stretto import step
from tests.server.api.flows import release
from tests.support.site import Site


class Part(BaseModel):
    name: str


@step
def count(parts: list[Part]) -> int:
    return len(parts)


def test_generated_requests_get_the_replies_that_the_document_promises(folder):
    with Site(count, release) as site:
        document = site.get("/api/v1/openapi.json").json()
        start = document["components"]["schemas"]["Start"]["oneOf"][0]["properties"]
        assert start["input"]["items"] == {"$ref": "#/components/schemas/team1.Part"}
        assert site.client.options("/api/v1/runs").headers["allow"] == "GET, POST"

        # Streams do not end, and only a review has findings.
        schema = schemathesis.openapi.from_dict(document).exclude(path_regex="events|findings")
        real = {"run": site.until(site.start("release", "v1"), "waiting")["run"], "question": "q1"}

        def fuzz(case):
            case.path_parameters = {k: real.get(k, v) for k, v in case.path_parameters.items()}
            case.call_and_validate(
                base_url=site.url,
                headers={"Authorization": f"Bearer {site.token}"},
                # An answer's schema is its question's own. The guard's tests cover the token.
                excluded_checks=[positive_data_acceptance, ignored_auth],
            )

        for operation in schema.get_all_operations():
            cases = given(operation.ok().as_strategy())
            settings(max_examples=3, phases=[Phase.generate])(cases(fuzz))()
