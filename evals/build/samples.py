"""Plain calls of the model, with no team around them."""

from dataclasses import dataclass

from stretto import Agent, Rejected, Runtime, StepFailed, context, step

INSTRUCTIONS = "You are an expert Python programmer. Reply with the code only, in one code block."
MAX_TOKENS = 1024
# What the HumanEval paper found best where many samples are drawn.
SAMPLING_TEMPERATURE = 0.8


@dataclass(frozen=True)
class Sample:
    reply: str
    tokens: int


def requirement(prompt: str) -> str:
    """What every arm is told."""
    return f"Implement this in solution.py:\n\n```python\n{prompt.strip()}\n```"


async def sample(runtime: Runtime, name: str, prompt: str, number: int) -> Sample:
    """Number 0 is the one greedy call. Each is a run of its own, so none is paid for twice."""
    temperature = SAMPLING_TEMPERATURE if number else 0
    agent = Agent("plain", INSTRUCTIONS, temperature=temperature, max_tokens=MAX_TOKENS, reasks=0)

    @step
    async def answer(text: str) -> str:
        try:
            return await agent(text)
        except StepFailed as error:
            if not isinstance(error.__cause__, Rejected):
                raise
            context().recover(error)  # A cut-off reply is a wrong answer, and gets no other try.
            return ""

    result = await runtime.run(answer, requirement(prompt), id=f"plain-{name}-{number}")
    return Sample(result.output, result.usage.tokens)
