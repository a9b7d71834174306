"""The pages of docs/reference, from help texts, signatures and docstrings."""

import inspect
import re
from collections import defaultdict

from tests.surface.commands import OWN_GROUPS, commands
from tests.surface.python_api import MODULES, exports

WIDTH = 100
NOTICE = "<!-- Generated from the source by `pytest tests/surface --regenerate`. Do not edit. -->"

_COMMAND_TOPICS = {
    "The built-in teams": ("review", "fix", "contract", "build"),
    "The store": ("runs", "show", "conversations", "stats", "shadows", "feedback"),
    "Running and continuing": ("run",),
    "Writing a team": ("check", "eval"),
    "Servers and workers": ("serve",),
}
# By the start of the name of the module that defines an export. The first that fits has it.
_TOPICS = {
    "Running a flow": ("runtime", "core.outcome", "core.run", "core.budget"),
    "Errors": ("core.errors",),
    "Steps": ("core", "coordination.step_context"),
    "Agents and tools": ("agents",),
    "Models": ("models",),
    "Patterns": ("patterns", "documents.splitting"),
    "Board, messages and people": ("coordination",),
}
_TOPIC_ORDER = ("Steps", "Agents and tools", "Patterns", "Running a flow")
_CLI_PREFACE = """\
# Command reference

[The command line](../cli.md) is the guide. [Command line rules](command-line.md) covers inputs,
JSON and environment variables.
"""
_PYTHON_PREFACE = """\
# Python reference

What this page lists is public. Every other module, name and method is private, and may change in
any release. So is a type that appears only in an annotation: use its values, and do not import it.

`tests/surface/record` holds this API, with the commands, routes, settings and JSON fields. A test
fails if any of it is removed or changed.
"""


def cli_page():
    groups = _shared_groups()
    rows = [(f"[`{c.name}`](#stretto-{c.name})", c.doc.partition("\n")[0]) for c in commands()]
    blocks = [NOTICE, _CLI_PREFACE, _table(("Command", "Does"), rows)]
    for topic, members in _by_topic(commands(), _COMMAND_TOPICS, "stretto.cli").items():
        blocks += [f"## {topic}", *(b for command in members for b in _command(command, groups))]
    blocks.append("## Shared options")
    for name, takers in groups.items():
        blocks += [f"### {name}", _shared_table(takers)]
    return _page(blocks)


def python_page():
    topics = _by_topic(exports("stretto"), _TOPICS, "stretto")
    sections = {topic: topics[topic] for topic in (*_TOPIC_ORDER, *topics)}
    sections |= {f"`{module}`": exports(module) for module in MODULES[1:]}
    rows = [
        (
            f"[{title}](#{_anchor(title)})",
            title if title.startswith("`") else "`stretto`",
            ", ".join(f"`{item.name}`" for item in items),
        )
        for title, items in sections.items()
    ]
    blocks = [NOTICE, _PYTHON_PREFACE, _table(("Topic", "Import from", "Names"), rows)]
    for title, items in sections.items():
        ordered = sorted(items, key=lambda item: (item.keyword == "class", item.name))
        blocks += [f"## {title}", *(block for item in ordered for block in _export(item))]
    return _page(blocks)


def _by_topic(members, topics, package):
    found = {topic: [] for topic in topics}
    for member in members:
        home = member.home.removeprefix(f"{package}.")
        fitting = [topic for topic, starts in topics.items() if home.startswith(starts)]
        assert fitting, f"Give {member.home} a topic in {__file__}."
        found[fitting[0]].append(member)
    return found


def _shared_groups():
    """For each group that several commands have, the commands that take each of its options."""
    groups = defaultdict(lambda: defaultdict(list))
    for command in commands():
        for option in command.options:
            if option.group not in OWN_GROUPS:
                groups[option.group][option].append(command.name)
    return {name: takers for name, takers in groups.items() if max(map(len, takers.values())) > 1}


def _command(command, groups):
    arguments = [_argument(option) for option in command.options if not option.is_flag]
    yield f"### stretto {command.name}"
    yield f"```\n{' '.join(['stretto', command.name, '[OPTIONS]', *arguments])}\n```"
    yield command.doc
    own = [option for option in command.options if option.group not in groups]
    yield _table(("Option", "Meaning"), [_row(option) for option in own])
    shared = dict.fromkeys(option.group for option in command.options if option.group in groups)
    yield f"Shared options: {', '.join(f'[{name}](#{_anchor(name)})' for name in shared)}."


def _argument(option):
    name = option.names[0] + "..." * option.is_repeated
    return name if option.is_required else f"[{name}]"


def _shared_table(takers):
    most, rows = max(map(len, takers.values())), []
    for option, names in takers.items():
        spelling, meaning = _row(option)
        only = f" Only in {', '.join(f'`{name}`' for name in names)}." * (len(names) < most)
        rows.append((spelling, meaning + only))
    return _table(("Option", "Meaning"), rows)


def _row(option):
    value = f" {option.metavar}" if option.is_flag and option.metavar else ""
    sentences = [
        option.help,
        option.choices and f"One of {', '.join(f'`{choice}`' for choice in option.choices)}.",
        option.default and f"Default: `{option.default}`.",
        option.is_flag and option.is_repeated and "It can be repeated.",
    ]
    spelling = ", ".join(f"`{name}{value}`" for name in option.names)
    return spelling, " ".join(filter(None, sentences))


def _export(item):
    yield f"### {item.name}"
    yield _code(item)
    yield item.doc
    given = {p.name for signature in item.signatures for p in signature.parameters}
    values = [m for m in item.members if not m.keyword and (m.doc or m.name not in given)]
    rows = [(f"`{m.name}`", _quoted(m.value or m.annotation), m.doc) for m in values]
    yield _table(("Attribute", "Type or value", "Meaning"), rows) if rows else ""
    for method in item.members:
        # The class's docstring says how it is called, entered or iterated.
        if method.keyword and (method.doc or not method.name.startswith("__")):
            yield from (_code(method, f"{item.name}."), method.doc)


def _code(item, owner=""):
    head = f"{item.keyword} {owner}{item.name}".strip()
    lines = [_call(head, signature) for signature in item.signatures]
    if not lines:
        lines = [f"{head}: {item.annotation}" if item.annotation else head]
    extends = [f"# Extends {item.bases[0]}."] if item.bases else []
    return "\n".join(["```pyi", *extends, *lines, "```"])


def _call(head, signature):
    parts, kinds = [], [parameter.kind for parameter in signature.parameters]
    for parameter, following in zip(signature.parameters, [*kinds[1:], None], strict=False):
        kind = parameter.kind
        if kind is inspect.Parameter.KEYWORD_ONLY and not any(p[0] == "*" for p in parts):
            parts.append("*")
        stars = {kind.VAR_POSITIONAL: "*", kind.VAR_KEYWORD: "**"}.get(kind, "")
        default = f" = {parameter.default}" if parameter.default else ""
        parts.append(f"{stars}{parameter.name}: {parameter.annotation}{default}")
        if kind is inspect.Parameter.POSITIONAL_ONLY and following is not kind:
            parts.append("/")
    returns = f" -> {signature.returns}" if signature.returns else ""
    if len(line := f"{head}({', '.join(parts)}){returns}") <= WIDTH:
        return line
    return "\n".join([f"{head}(", *(f"    {part}," for part in parts), f"){returns}"])


def _quoted(text):
    return f"`{text}`" if text else ""


def _table(headings, rows):
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows)
    lines = [f"| {' | '.join(row)} |" for row in (headings, *cells)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def _anchor(title):
    return re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


def _page(blocks):
    return "\n\n".join(block.strip() for block in blocks if block) + "\n"
