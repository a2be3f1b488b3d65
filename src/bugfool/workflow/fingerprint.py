"""A digest of the code that a script can reach, blind to comments, layout, types and messages.

It follows names, not modules, so an edit to one function reruns only the jobs that use it.
"""

import ast
import hashlib
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from bugfool.core.errors import InputError
from bugfool.core.files import ASSETS, sha256

_SOURCES = Path(__file__).parents[2]
_DECIDE_NO_RESULT = {"bugfool.core.errors", "bugfool.core.provenance", "bugfool.workflow.job"}
_REGISTRY = "bugfool/attacks/registry.py"
_ALWAYS = ""  # the name of a module's statements that define nothing

Symbol = tuple[Path, str]


def registered_methods() -> list[str]:
    """Those for pictures, read without importing torch."""
    [statement] = _Module.at(_SOURCES / _REGISTRY).statements["PICTURE_ATTACKS"]
    return [ast.literal_eval(key) for key in statement.value.keys]  # type: ignore[attr-defined]


def fingerprint(script: Path, method: str | None = None) -> str:
    """With a `method`, the registry's other entries are not followed."""
    waiting: set[Symbol] = {(script, name) for name in _Module.at(script).statements}
    reached: dict[Symbol, str] = {}
    while waiting:
        path, name = symbol = waiting.pop()
        reached[symbol], used = _Module.at(path).describe(name, method)
        waiting |= used - reached.keys()
    return hashlib.sha256("".join(sorted(reached.values())).encode()).hexdigest()[:16]


def _source_of(module: str) -> Path | None:
    stem = _SOURCES / module.replace(".", "/")
    paths = [stem.with_suffix(".py"), stem / "__init__.py"] if module.partition(".")[0] == "bugfool" else []
    return next(filter(Path.exists, paths), None)


def _everything_in(source: Path) -> set[Symbol]:
    """A module or a package that is imported whole may be used in any way."""
    paths = source.parent.rglob("*.py") if source.name == "__init__.py" else [source]
    return {
        (path, name) for path in paths for name in (*_Module.at(path).statements, *_Module.at(path).imports)
    }


class _Module:
    """A file's top-level statements by the name that they bind, and its imports."""

    @staticmethod
    @cache
    def at(path: Path) -> "_Module":
        return _Module(path)

    def __init__(self, path: Path) -> None:
        self.path = path
        tree = ast.parse(path.read_bytes())
        self.imports = dict(_imported_names(tree, path))
        self.statements: dict[str, list[ast.stmt]] = defaultdict(list)
        for statement in _Essence().visit(tree).body:
            for name in _bound_by(statement):
                self.statements[name].append(statement)

    @cache  # noqa: B019, since `at` keeps every module anyway
    def describe(self, name: str, method: str | None) -> tuple[str, set[Symbol]]:
        """The text that stands for a symbol, and the symbols that it uses."""
        statements: list[Any] = self.statements.get(name, [])
        if method and self.path == _SOURCES / _REGISTRY and name == "PICTURE_ATTACKS":
            entries = zip(statements[0].value.keys, statements[0].value.values, strict=True)
            statements = [value for key, value in entries if key.value == method]
        text, used = [*_tokens(statements)], {(self.path, _ALWAYS)}
        if origin := self.imports.get(name):
            module, _, member = origin.rpartition(".")
            if whole := _source_of(origin):
                used |= _everything_in(whole)
            elif not (path := _source_of(module)):
                text += [name, origin]
            elif module not in _DECIDE_NO_RESULT:
                used.add((path, member))
        for node in (node for statement in statements for node in ast.walk(statement)):
            if isinstance(node, ast.Name) and (node.id in self.statements or node.id in self.imports):
                used.add((self.path, node.id))
            elif isinstance(node, ast.Constant) and node.value in _assets():
                text.append(sha256(ASSETS / str(node.value)))
        return " ".join(text), used


@cache
def _assets() -> set[str]:
    return {path.name for path in ASSETS.iterdir()}


def _imported_names(tree: ast.Module, path: Path) -> Iterator[tuple[str, str]]:
    """Each name that an import binds, and what it stands for."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                package = alias.name.partition(".")[0]  # all that `import a.b` binds
                yield (alias.asname, alias.name) if alias.asname else (package, package)
        elif isinstance(node, ast.ImportFrom):
            if node.level or node.names[0].name == "*":
                raise InputError(
                    f"{path}, line {node.lineno}: the workflow cannot follow a relative or * import"
                )
            yield from ((alias.asname or alias.name, f"{node.module}.{alias.name}") for alias in node.names)


def _bound_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        return _names(statement, ast.Store) or [_ALWAYS]
    return [_ALWAYS]


def _names(node: ast.AST, use: type[ast.expr_context]) -> list[str]:
    return [name.id for name in ast.walk(node) if isinstance(name, ast.Name) and isinstance(name.ctx, use)]


class _Essence(ast.NodeTransformer):
    """Drops what cannot change a result."""

    def visit_Import(self, node: ast.Import) -> None:
        return None

    visit_ImportFrom = visit_Import  # type: ignore[assignment]

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        is_text = isinstance(node.value, ast.Constant) or _calls(node.value, "print")
        return None if is_text else self.generic_visit(node)

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        return ast.Raise(node.exc.func) if isinstance(node.exc, ast.Call) else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if _calls(node, "refusing"):
            del node.args[0]
        elif _calls(node, "InputError"):
            node.args.clear()
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        self.generic_visit(node)
        # A part of a message that has a name of its own is no longer read.
        read = set(_names(node, ast.Load))
        for assignment in ast.walk(node):
            if isinstance(assignment, ast.Assign) and isinstance(name := assignment.targets[0], ast.Name):
                has_effect = any(isinstance(part, ast.Call) for part in ast.walk(assignment))
                if name.id not in read and not has_effect:
                    assignment.value = ast.Constant("")
        return node


def _calls(node: ast.expr, function: str) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == function


def _tokens(node: object) -> Iterator[str]:
    """Like ast.dump, whose text changes between Python versions, but without empty fields."""
    if isinstance(node, ast.AST):
        yield f"{type(node).__name__}("
        for name, value in ast.iter_fields(node):
            if value not in (None, []):
                yield from (name, *_tokens(value))
        yield ")"
    elif isinstance(node, list):
        yield from ("[", *(token for item in node for token in _tokens(item)), "]")
    else:
        yield repr(node)
