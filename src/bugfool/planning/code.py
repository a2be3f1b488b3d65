"""A fingerprint of the code that a step runs, blind to comments, docstrings and layout."""

import ast
import hashlib
from functools import cache
from pathlib import Path

from bugfool.core.files import ASSETS, sha256

_SOURCES = Path(__file__).parents[2]


@cache
def fingerprint(module: str) -> str:
    """Covers the module, all that it imports from bugfool, and the assets that they name."""
    reached, waiting = set(), {module}
    while waiting:
        reached.add(name := waiting.pop())
        waiting |= _read(name)[1] - reached
    return hashlib.sha256("".join(_read(name)[0] for name in sorted(reached)).encode()).hexdigest()


def _path(module: str) -> Path:
    return _SOURCES / f"{module.replace('.', '/')}.py"


@cache
def _read(module: str) -> tuple[str, frozenset[str]]:
    """The module's own digest, and the modules that it imports."""
    tree = ast.parse(_path(module).read_bytes())
    assets = {path.name for path in ASSETS.iterdir()}
    names, named_assets = set(), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module:
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Constant) and node.value in assets:
            named_assets.add(sha256(ASSETS / str(node.value)))
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            del node.body[0]
    digest = hashlib.sha256("".join([*_tokens(tree), *sorted(named_assets)]).encode()).hexdigest()
    return digest, frozenset(name for name in names if name.startswith("bugfool.") and _path(name).exists())


def _tokens(node: object) -> list[str]:
    """Like ast.dump, whose text changes between Python versions, but without empty fields."""
    if isinstance(node, ast.AST):
        fields = [(name, value) for name, value in ast.iter_fields(node) if value not in (None, [])]
        return [
            type(node).__name__,
            "(",
            *(t for name, value in fields for t in (name, *_tokens(value))),
            ")",
        ]
    if isinstance(node, list):
        return ["[", *(token for item in node for token in _tokens(item)), "]"]
    return [repr(node)]
