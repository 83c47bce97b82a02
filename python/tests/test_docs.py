import inspect
import re
from pathlib import Path

import pytest
from support import run_python

import newchunk
import newchunk.dask

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda page: page.name
)
def test_the_examples_of_a_page_run_in_order(page, tmp_path):
    examples = re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    assert examples
    run_python("\n".join(examples), cwd=tmp_path)


@pytest.mark.parametrize("module", [newchunk, newchunk.dask])
def test_everything_public_has_a_docstring(module):
    items = [getattr(module, name) for name in module.__all__ if not name.startswith("_")]
    for kind in [item for item in items if inspect.isclass(item)]:
        for base in [base for base in kind.__mro__ if base.__module__.startswith("newchunk")]:
            members = [member for name, member in vars(base).items() if not name.startswith("_")]
            items += [member for member in members if callable(member) or isinstance(member, property)]
    assert [item for item in items if not item.__doc__] == []
