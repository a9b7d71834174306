"""Words in the report's two languages."""

from dataclasses import dataclass

from stretto.teams.review.language import Language


@dataclass(frozen=True)
class Text:
    en: str = ""
    zh: str = ""

    def __call__(self, language: Language) -> str:
        """In that language, or else in the one that it has."""
        return (self.zh or self.en) if language == "zh" else (self.en or self.zh)

    def fill(self, language: Language, /, **values: object) -> str:
        """For our own wording, which has a `{name}` for each value. Never for a playbook's."""
        return self(language).format(**values)
