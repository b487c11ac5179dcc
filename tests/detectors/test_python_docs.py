import re
import runpy
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "python.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("code", re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL), ids=lambda code: str(len(code)))
def test_examples_print_what_their_comments_say(code, tmp_path, capsys):
    (tmp_path / "example.py").write_text(code, encoding="utf-8")
    runpy.run_path(str(tmp_path / "example.py"))
    printed = capsys.readouterr().out
    assert printed
    for promised in re.findall(r"^print\(.*\)  # ([^,\n]*)", code, re.MULTILINE):
        assert promised in printed
