"""A script that runs inside one version of kernelrank: the first that its path finds.

It answers each line `[name, *arguments]` on stdin with a line of JSON, so that the version is imported only once.
"""

import ast
import enum
import importlib
import inspect
import json
import multiprocessing
import os
import re
import sys
import tempfile
import traceback
from pathlib import Path

import typer
from pydantic_settings import BaseSettings

import kernelrank
from kernelrank.cli.main import app, main

ROOT = Path(kernelrank.__file__).parent
NEEDED_BY_SERVICE = [
    "kernelrank.schema.root:schema",
    "kernelrank.schema.context:Catalog",
    "kernelrank.db.database:Database",
]


def folders():
    """The folders that the loaded modules came from."""
    loaded = [module for name, module in sys.modules.items() if name.startswith("kernelrank.")]
    return sorted({str(Path(each.__file__).parents[_depth(each)]) for each in loaded})


def _depth(module):
    return module.__name__.count(".") - 1 + hasattr(module, "__path__")


def run(arguments, settings):
    """Run a command in a forked process, and give its exit status, stdout and stderr."""

    def command():
        os.dup2(out.fileno(), 1)
        os.dup2(err.fileno(), 2)
        os.environ.update(settings)
        sys.argv = ["kernelrank", *arguments]
        main()

    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        process = multiprocessing.get_context("fork").Process(target=command)
        process.start()
        process.join()
        out.seek(0)
        err.seek(0)
        return process.exitcode, out.read(), err.read()


def commands(command=None, name="kernelrank"):
    """Each command's flags by their spellings, and its arguments by their positions."""
    command = command or typer.main.get_command(app)
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    options = [each for each in command.params if each not in arguments]
    named = {f"argument {position}": each for position, each in enumerate(arguments, 1)}
    named |= {flag: each for each in options for flag in (*each.opts, *each.secondary_opts)}
    usage = command.get_help(typer.Context(command))
    found = {name: {flag: _described_option(each, usage) for flag, each in named.items()}}
    for word, below in getattr(command, "commands", {}).items():
        found |= commands(below, f"{name} {word}")
    return found


def _described_option(option, usage):
    choices = re.search(rf"{option.opts[0]} \S*?(\w+(?:\|\w+)+)", usage)
    return {
        "required": option.required,
        "takes_many": option.multiple or option.nargs == -1,
        "is_flag": getattr(option, "is_flag", False),
        "default": repr(option.default),
        "choices": choices[1].lower().split("|") if choices else [],
    }


def settings():
    """Each variable, with its default."""
    return {
        (model.model_config["env_prefix"] + name).upper(): repr(field.default)
        for model in BaseSettings.__subclasses__()
        if model.__module__.startswith("kernelrank.")
        for name, field in model.model_fields.items()
    }


def _modules():
    for path in sorted(ROOT.glob("**/*.py")):
        parts = path.relative_to(ROOT).with_suffix("").parts
        if parts[0] not in ("tests", "bench"):
            yield ".".join(["kernelrank", *parts]).removesuffix(".__init__"), ast.parse(path.read_bytes())


def routes():
    """The method and path of every `Route("/…")` in the source."""
    found = []
    for _, tree in _modules():
        for call in ast.walk(tree):
            match call:
                case ast.Call(ast.Name("Route"), [ast.Constant(str(path)), *_], keywords):
                    methods = [ast.literal_eval(each.value) for each in keywords if each.arg == "methods"]
                    found += [(method, path) for method in (methods[0] if methods else ["GET"])]
    return found


def offered_names():
    """As `module:name`: every `__all__`, the public names of `catalog`, and what `Service` and a reader need."""
    names = [*NEEDED_BY_SERVICE, *_imported_by_documented_reader()]
    for module, tree in _modules():
        defined = [name for statement in tree.body for name in _defined_by(statement)]
        if "__all__" in defined:
            names += [f"{module}:{name}" for name in importlib.import_module(module).__all__]
        if module.startswith("kernelrank.catalog"):
            names += [f"{module}:{name}" for name in defined if not name.startswith("_")]
    return sorted(set(names))


def _defined_by(statement):
    match statement:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return [name]
        case ast.AnnAssign(ast.Name(name)):
            return [name]
        case ast.Assign(targets):
            return [node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)]
    return []


def _imported_by_documented_reader():
    page = (ROOT / "docs" / "extending.md").read_text("utf-8")
    for module, names in re.findall(r"^from (\.\S+) import (.+)$", page, re.MULTILINE):
        absolute = importlib.util.resolve_name(module, "kernelrank.ingest.readers")
        yield from (f"{absolute}:{name}" for name in names.split(", "))


def signatures(names):
    """Those of the names that exist, and their classes' members, each with its signature if it has one."""
    found = {}
    for name in names:
        module, attribute = name.split(":")
        try:
            value = getattr(importlib.import_module(module), attribute)
        except (ImportError, AttributeError):
            continue
        found[name] = None if isinstance(value, enum.EnumType) else _signature(value)
        if inspect.isclass(value):
            found |= {
                f"{name}.{member}": _signature(getattr(value, member, None)) for member in _members(value)
            }
    return found


def _members(cls):
    own = [base for base in cls.__mro__ if base.__module__.startswith("kernelrank.")]
    names = [name for base in own for name in (*vars(base), *inspect.get_annotations(base))]
    return {name for name in names if not name.startswith(("_", "model_"))}


def _signature(value):
    if not (inspect.isclass(value) or inspect.isfunction(inspect.unwrap(value)) or inspect.ismethod(value)):
        return None
    try:
        parameters = inspect.signature(value).parameters.values()
    except ValueError:  # A class with a built-in constructor, such as an exception.
        return None
    return {
        "awaited": inspect.iscoroutinefunction(value),
        "parameters": [(each.name, each.kind.name, each.default is not each.empty) for each in parameters],
    }


if __name__ == "__main__":
    for line in sys.stdin:
        function, *given = json.loads(line)
        try:
            answer = {"value": globals()[function](*given)}
        except Exception:
            answer = {"failure": traceback.format_exc()}
        print(json.dumps(answer), flush=True)
