"""What a change breaks, in any file, is found with no model's help."""

import io

import pytest

import stretto
from stretto.teams.review import Settings, from_git, from_paths, from_stream, review_team
from stretto.testing import ScriptedModel
from tests.support.repository import Repository
from tests.support.reviewer import script

TAX = "def gross(net):\n    return net * 1.2\n"
BILL = "from tax import gross\n\nprint(gross(1))\n"
UNITS = "export const metres = 1;\n"
MAP = "import { metres } from './units';\n"


@pytest.fixture
def edit(folder):
    """Commits the first files, and leaves the second uncommitted. None deletes one."""
    repository = Repository(folder)

    def write(before, after):
        repository.commit({".gitignore": "*.db*\n"} | before)
        for path, text in after.items():
            (folder / path).unlink() if text is None else repository.write(path, text)
        repository.git("add", "--all")
        return repository

    return write


def findings(change=None, **settings):
    team = review_team(Settings(**settings), summary=False)
    result = stretto.run(team, change or from_git(), model=ScriptedModel(script()))
    assert result.status == "ok", result.problems
    return [f for f in result.output.findings if f.rule.startswith(("ty/", "imports/"))]


def broken(change=None, **settings):
    return sorted(
        (f.rule.partition("/")[2], *(f"{p.file}:{p.line}" for p in [f, *f.places]))
        for f in findings(change, **settings)
    )


def test_callers_that_were_left_behind_are_one_finding(edit):
    edit(
        {"tax.py": TAX, "bill.py": BILL, "shop.py": BILL},
        {"tax.py": TAX.replace("(net)", "(net, rate)")},
    )
    (finding,) = findings(lang="zh")
    assert (finding.file, finding.line, finding.quote) == ("bill.py", 3, "print(gross(1))")
    assert [(place.file, place.line) for place in finding.places] == [("shop.py", 3)]
    assert finding.severity == "high" and finding.message.startswith("此调用会失败")
    assert findings(rules={"severity": {"ty/missing-argument": "off"}}) == []


def test_a_class_is_followed_through_its_package(edit):
    basket = "from dataclasses import dataclass\n@dataclass\nclass Basket:\n    tags: set[str]\n"
    edit(
        {
            "libs/a/src/shop/__init__.py": "from .basket import Basket\n",
            "libs/a/src/shop/basket.py": basket,
            "make.py": "import shop\nshop.Basket(set())\n",
        },
        {
            "libs/a/src/shop/basket.py": basket + "    owner: str\n",
            "tag.py": "from shop import Basket\ndef tag(b: Basket):\n    b.tags.extend('a')\n",
        },
    )
    assert broken() == [("missing-argument", "make.py:2"), ("missing-attribute", "tag.py:3")]


def test_a_change_that_only_deletes_files_is_checked(edit):
    edit(
        {"tax.py": TAX, "bill.py": BILL, "units/index.ts": UNITS, "map.ts": MAP},
        {"tax.py": None, "units/index.ts": None},
    )
    assert broken() == [("import-not-found", "bill.py:1"), ("missing-file", "map.ts:1")]


def test_a_moved_file_breaks_its_importers_and_its_own_imports(edit):
    edit(
        {"units.ts": UNITS, "map.ts": MAP, "main.js": "require('./map.js');\n"},
        {"map.ts": None, "lib/map.ts": MAP},
    )
    assert broken() == [("missing-file", "lib/map.ts:1"), ("missing-file", "main.js:1")]


def test_old_faults_are_not_blamed_when_they_move_but_a_new_copy_is(edit):
    bill, atlas = "from tax import gross\n\ngross()\n", "import { miles } from './units';\n"
    edit(
        {"tax.py": TAX, "bill.py": bill, "units.ts": UNITS, "map.ts": atlas},
        {
            "bill.py": None,
            "invoice.py": f"# Invoices.\n{bill}print(gross())\n",
            "map.ts": None,
            "lib/map.ts": atlas.replace("./", "../"),
        },
    )
    assert broken() == [("missing-argument", "invoice.py:5")]


def test_python_that_cannot_be_judged_raises_nothing(edit):
    use = """\
import requests
from shop import _version, fast, hidden
from shop._version import number
from shop.arrays import zeros
from shop.hidden import anything
from shop.typo import name
from . import lost
try:
    from shop.optional import extra
except ImportError:
    pass
requests.anything(1).at.all
"".nothing  # type: ignore
"""
    edit(
        {
            ".gitignore": "*.db*\n_version.py\n",
            "shop/__init__.py": "",
            "shop/fast.pyx": "",
            "shop/hidden.py": "anything = 1\n",
            "shop/arrays.py": "from numpy import *\n",
        },
        {"shop/use.py": use},
    )
    assert broken() == [
        ("import-not-found", "shop/use.py:6"),
        ("missing-module-member", "shop/use.py:7"),
    ]


def test_the_project_cannot_configure_ty_or_have_code_run(edit, folder):
    off = '[rules]\nmissing-attribute = "ignore"\n'
    header = '# /// script\n# [tool.ty.rules]\n# missing-attribute = "ignore"\n# ///\n'
    trap = f"open({str(folder / 'ran')!r}, 'w')\n"
    edit({"ty.toml": off, "ty.py": trap, "sitecustomize.py": trap}, {"-a b.py": header + "[].x\n"})
    assert broken() == [("missing-attribute", "-a b.py:5")]
    assert not (folder / "ran").exists()


def test_a_secret_in_an_unchanged_file_is_masked(edit):
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    edit(
        {"tax.py": TAX, "bill.py": BILL.replace("(1)", f"('{token}')")},
        {"tax.py": TAX.replace("(net)", "()")},
    )
    (finding,) = findings()
    assert token not in repr(finding) and "[redacted]" in finding.quote


def test_files_in_another_encoding_are_understood(edit):
    tax = f"# 含税价格，按照标准税率计算\n{TAX}".replace("\n", "\r\n").encode("gbk")
    edit({"tax.py": tax}, {"bill.py": f"{BILL}gross()\n".encode("utf-16")})
    assert broken() == [("missing-argument", "bill.py:4")]


EXPORTS = {
    "lib/index.ts": "export * from './all.js';\nexport { a as b, type T } from './all';\n"
    "export * as space from './all';\n",
    "lib/all.ts": "export const { a, k: [c] } = x, d = 1;\nexport type T = 1;\n"
    "export interface I {}\nexport declare function f(): void;\nexport default 1;\n"
    "export * from './index';\n",
    "plain.js": "module.exports = { a, b: 1, c() {} };\nexports.d = 1;\n",
    "spread.js": "module.exports = { ...other };\n",
    "dynamic.js": "exports.a = 1;\nObject.assign(exports, other);\n",
    "outside.ts": "export * from 'react';\n",
    "assigned.ts": "export = thing;\n",
    "ambient.d.ts": "export const a: 1;\n",
    "unparsed.js": "export const a = 1;\n)(\n",
    "data.json": "{}\n",
    ".gitignore": "*.db*\ngenerated*\n",
}


def test_javascript_imports_are_judged_only_where_the_exports_are_certain(edit):
    sound = """\
import { a, b, c, d, f, space, type T, type I } from './lib';
import one, * as all from './lib/all.js';
import whole from './plain.js';
const { a: first, b: second, c: third, d: fourth } = require('./plain');
import { z } from './spread.js'; import { y } from './dynamic'; import { x } from './outside';
import { w } from './assigned'; import { v } from './ambient'; import { u } from './unparsed';
import './generated-icons.js'; import './dist/a.js'; import './a.css'; import './data';
import { t } from '@/units'; import { s } from './lib/all?raw'; import '../../above';
try { require('./optional'); } catch { skip(); }
// @ts-expect-error
import { r } from './lib';
"""
    unsound = """\
import none from './lib';
export { k } from './lib/index.js';
const { e } = require('./plain');
await import('./lib/user.service');
"""
    edit(EXPORTS, {"sound.ts": sound, "unsound.ts": unsound})
    assert broken() == [
        *(("missing-export", f"unsound.ts:{line}") for line in (1, 2, 3)),
        ("missing-file", "unsound.ts:4"),
    ]


def test_an_export_that_is_taken_away_is_missed_through_export_star(edit):
    edit(
        {"units/index.ts": "export * from './si';\n", "units/si.ts": UNITS, "map.ts": MAP},
        {"units/si.ts": UNITS.replace("metres", "meters")},
    )
    assert broken() == [("missing-export", "map.ts:1")]


def test_with_no_repository_nothing_is_said_of_unseen_files(folder):
    files = {"a.py": ["from .b import c", "[].x"], "a.ts": ["import { c } from './b';"]}
    diff = "".join(
        f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{len(lines)} @@\n+" + "\n+".join(lines) + "\n"
        for path, lines in files.items()
    )
    assert broken(from_stream(io.BytesIO(diff.encode()))) == [("missing-attribute", "a.py:2")]


def test_named_files_are_no_change_and_so_introduce_nothing(edit):
    edit({"a.py": "[].x\n"}, {})
    assert broken(from_paths(["a.py"])) == []


@pytest.mark.parametrize(
    ("before", "after", "found"),
    [
        ("import os\n" + "a = 1\n" * 9 + "os.sep\n", "a = 1\n" * 9 + "os.sep\n", ["ruff/F821"]),
        ("a = 1\n" * 9 + "os.sep\n", "b = 1\n" * 9 + "os.sep\n", []),
        ("a = 1\nprint 'old'\n", "a = 2\nprint 'old'\n", []),
    ],
)
def test_only_a_new_undefined_name_or_syntax_error_is_blamed(edit, before, after, found):
    edit({"a.py": before}, {"a.py": after})
    team = review_team(Settings(), summary=False)
    report = stretto.run(team, from_git(), model=ScriptedModel(script())).output
    assert [finding.rule for finding in report.findings] == found


def test_a_generated_or_platform_module_is_not_missing(edit):
    imports = "import type { A } from './$types';\nimport './Button';\n"
    edit({"Button.ios.tsx": UNITS, "Button.android.tsx": UNITS}, {"page.ts": imports})
    assert findings() == []
