"""`ask`: a journaled pause for a person."""

import asyncio
import json
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, Generic

from pydantic import ValidationError
from typing_extensions import TypeForm, TypeVar

from stretto.agents.approvals import Approver, Proposal
from stretto.agents.prompt import as_text
from stretto.agents.tools import Arguments, BadArguments
from stretto.coordination.arguments import require_seconds
from stretto.coordination.services import Coordination
from stretto.core import (
    Problem,
    Question,
    Schema,
    Status,
    Step,
    StoreError,
    StrettoError,
    UsageError,
    Wire,
    Wiring,
    explain,
)
from stretto.core.concurrency import cancel_and_wait
from stretto.core.journal import QUESTION
from stretto.core.outcome import Verdict
from stretto.core.scope import Activity, Scope, current_scope
from stretto.core.steps import Operation
from stretto.core.values import ANY, is_exact, to_json
from stretto.store.questions import NewQuestion, QuestionRecord

T = TypeVar("T", default=str)

REFUSED = "\n\nThe last answer was refused: "
NO_DEFAULT: Any = object()


def ask(
    question: str,
    answer: TypeForm[T] = str,  # type: ignore[assignment]
    /,
    *,
    deadline_seconds: float | None = None,
    default: T = NO_DEFAULT,
) -> Coroutine[Any, Any, T]:
    """Wait for a person's answer, of the given type. The run's other branches go on.

    After `deadline_seconds` it gives `default`, with a warning, or fails if there is none.
    """
    _require_question(question, "ask")
    return _Form(answer, deadline_seconds, default).put(question)


class Person(Step[object, T]):
    kind = "person"

    def __init__(self, question: str, form: "_Form[T]") -> None:
        super().__init__("person", description=question)
        self._question, self._form = question, form

    @property
    def gives(self) -> Any:
        return self._form.schema.annotation

    async def perform(self, value: object, /) -> T:
        return await self._form.put(f"{self._question}\n\n{as_text(value)}")

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        return wiring.leaf(value, self, "person")


def person(
    question: str,
    answer: TypeForm[T] = str,  # type: ignore[assignment]
    /,
    *,
    deadline_seconds: float | None = None,
    default: T = NO_DEFAULT,
) -> Step[object, T]:
    """`ask` as a step, which shows its input under the question."""
    _require_question(question, "person")
    return Person(question, _Form(answer, deadline_seconds, default))


def _require_question(text: str, caller: str) -> None:
    if not (isinstance(text, str) and text.strip()):
        raise UsageError(f'A question is text, and comes first: {caller}("Deploy?", bool)')


class _Form(Generic[T]):
    """What kind of answer is wanted, and by when."""

    _call: str | None = None

    def __init__(self, answer: Any, deadline_seconds: float | None, default: T) -> None:
        if isinstance(answer, str | int | float | list | tuple | set | dict):
            raise UsageError(
                f"After the question comes the answer's type, not {answer!r:.80}. "
                'Write bool, a model, or for a choice: Literal["here", "there"]'
            )
        self.schema: Schema[T] = Schema(answer)
        self._seconds, self._default = deadline_seconds, default
        require_seconds("deadline_seconds", deadline_seconds)
        if default is NO_DEFAULT:
            return
        if deadline_seconds is None:
            raise UsageError("A default applies after a deadline. Give deadline_seconds too.")
        try:
            self.schema.check(default)
        except ValidationError as error:
            raise UsageError(f"The default is not a valid answer: {explain(error)}") from None

    @property
    def _shown_schema(self) -> dict[str, Any]:
        return self.schema.json_schema

    def put(self, text: str) -> Coroutine[Any, Any, T]:
        operation = Operation(QUESTION, QUESTION, self.schema, lambda s: self._answer(s, text))
        _, work = operation.prepare([text, self._shown_schema])
        return work()

    async def _answer(self, scope: Scope, text: str) -> T:
        if scope.run.mode.shadow_of:
            raise StrettoError("a shadow cannot ask a person")
        services = current_scope().run.services[Coordination]
        store, lease = services.store, services.lease
        deadline = self._seconds and time.time() + self._seconds
        schema = json.dumps(self._shown_schema)
        new = NewQuestion(scope.key, scope.effect_key, text, schema, deadline, self._call)
        record = await store.call(store.questions.pose, lease, new)
        while (record := await _closed(scope, services, record)).answer is not None:
            try:
                return self._read(record.answer)
            except ValidationError as error:  # By a validator that a JSON schema cannot express.
                again = f"{text}{REFUSED}{explain(error)}"
            except BadArguments as error:
                again = f"{text}{REFUSED}{error}"
            record = await store.call(store.questions.reopen, lease, record.question.id, again)
        late = f"nobody answered {record.question.id} within {self._seconds:g} s"
        if self._default is NO_DEFAULT:
            raise StrettoError(late)
        scope.report(Problem(scope.title, f"{late}, so it is {to_json(self._default)}", "warning"))
        return self._default

    def _read(self, answer: str) -> T:
        """An answer from Python may be an instance. Any other is JSON, yet to be validated."""
        if is_exact(answer):
            return self.schema.write(ANY.read(answer))[0]
        return self.schema.parse(answer)


class _ApprovalForm(_Form[bool | Verdict]):
    def __init__(self, proposal: Proposal, check: Callable[[Arguments], object]) -> None:
        super().__init__(bool | Verdict, None, NO_DEFAULT)
        self._call, self._proposal, self._check = to_json(proposal), proposal, check

    @property
    def _shown_schema(self) -> dict[str, Any]:
        """A client that knows only yes and no can answer it, and stored runs keep their keys."""
        return {"type": "boolean"}

    def _read(self, answer: str) -> bool | Verdict:
        if isinstance(verdict := super()._read(answer), Verdict) and verdict.arguments is not None:
            self._check(verdict.arguments)
        if verdict is True and self._proposal.parameters is None:  # They may be an earlier edit.
            return Verdict(True, self._proposal.arguments)
        return verdict


class PersonApprover(Approver):
    async def decide(
        self, text: str, proposal: Proposal, check: Callable[[Arguments], object]
    ) -> Verdict:
        answer = await _ApprovalForm(proposal, check).put(text)
        return Verdict(answer) if isinstance(answer, bool) else answer


async def _closed(scope: Scope, services: Coordination, record: QuestionRecord) -> QuestionRecord:
    """The question once it is answered or past its deadline."""
    store, run, question = services.store, scope.run, record.question
    left = question.deadline and question.deadline - time.time()

    async def wait() -> QuestionRecord:
        with store.signals.watch((run.id, question.id)) as changed, suppress(TimeoutError):
            async with asyncio.timeout(left):
                while (now := await store.call(store.questions.get, run.id, question.id)).is_open:
                    await changed.wait()
                    changed.clear()
                return now
        return await store.call(store.questions.expire, services.lease, question.id)

    if not record.is_open:
        return record
    if left is not None and left <= 0:
        return await wait()
    run.questions[question.id] = question
    prompting = asyncio.create_task(_prompt(services, question))
    try:
        return await scope.idle(Activity.ASKING, question.text, wait)
    finally:
        if run.halted is not Status.WAITING:
            del run.questions[question.id]
        await cancel_and_wait({prompting})


async def _prompt(services: Coordination, question: Question) -> None:
    if services.prompter and (answer := await services.prompter.answer(question)):
        try:
            await services.store.answer(services.lease.run_id, question.id, answer)
        except UsageError:
            pass  # Another answer came first, and stands.
        except StoreError:
            services.prompter.left.set()  # So the run parks, and meets the error itself.
