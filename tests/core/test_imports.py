import re
import sys
from pathlib import Path

import stretto.core

ON_FIRST_USE = {"jsonschema", "referencing"}


def test_the_core_needs_only_the_standard_library_pydantic_and_a_schema_validator():
    sources = (file.read_text("utf-8") for file in Path(stretto.core.__file__).parent.glob("*.py"))
    code = "\n".join(sources)
    imports = re.findall(r"^ *(?:from (\w+)\S* import |import (\w+))", code, re.M)
    packages = {"".join(names) for names in imports} - sys.stdlib_module_names
    assert packages == {"stretto", "pydantic", "pydantic_core", "typing_extensions", *ON_FIRST_USE}
    assert not ON_FIRST_USE & set(re.findall(r"^(?:from|import) (\w+)", code, re.M))
