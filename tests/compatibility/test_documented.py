"""A program that follows a release's user docs keeps working: its schema, settings, commands and flags are kept.

The routes need a catalog, so test_stored.py asks for them.
"""

import re
from functools import cache

import graphql

# What was changed on purpose. The changelog must name each.
CHANGED_SETTINGS = {"KERNELRANK_MAX_COST", "KERNELRANK_FACT_CACHE", "KERNELRANK_MAINLINE"}


def test_no_change_of_the_schema_breaks_a_client(released_schema, head):
    schema = graphql.build_schema(head.run("", "schema"))
    changed_default = graphql.DangerousChangeType.ARG_DEFAULT_VALUE_CHANGE
    changes = graphql.find_breaking_changes(released_schema, schema) + [
        change
        for change in graphql.find_dangerous_changes(released_schema, schema)
        if change.type is changed_default
    ]
    assert [change.description for change in changes] == []
    # graphql-core compares the defaults of arguments, but not those of input fields.
    assert lost(input_defaults(released_schema), input_defaults(schema)) == {}


def input_defaults(schema):
    return {
        f"{name}.{field_name}": graphql.print_ast(field.ast_node.default_value)
        for name, input_type in schema.type_map.items()
        if graphql.is_input_object_type(input_type)
        for field_name, field in input_type.fields.items()
        if field.ast_node.default_value
    }


def lost(before, after):
    return {
        name: (value, after.get(name, "lost")) for name, value in before.items() if after.get(name) != value
    }


def settings_of(version):
    """test_settings.py holds the checkout to its page."""
    return dict(
        re.findall(r"^\| `(KERNELRANK_\w+)` \| `?([^`|]+)`? \|", version.page("settings.md"), re.MULTILINE)
    )


def test_every_setting_is_kept_with_its_default(release, head):
    documented = settings_of(release)
    assert "KERNELRANK_DATABASE_URL" in documented
    assert lost(documented, settings_of(head)).keys() <= CHANGED_SETTINGS
    assert [name for name in CHANGED_SETTINGS if name not in head.page("../CHANGELOG.md")] == []


@cache
def commands_of(version, *words):
    """By what `--help` shows, each command's flags by their spellings, and its arguments by their positions."""
    shown = version.run("", *words, "--help")

    def entries(title):
        section = shown.partition(f"\n{title}:\n")[2].partition("\n\n")[0]
        return [" ".join(each.split("\n")).strip() for each in re.split(r"\n(?=  \S)", section) if each]

    taken = {f"argument {position}": described(each) for position, each in enumerate(entries("Arguments"), 1)}
    for entry in entries("Options"):
        taken |= dict.fromkeys(re.findall(r"(?<!\S)--?[\w-]+", entry.split("  ")[0]), described(entry))
    found = {" ".join(["kernelrank", *words]): taken}
    for entry in entries("Commands"):
        found |= commands_of(version, *words, entry.split()[0])
    return found


def described(entry):
    usage, _, text = entry.partition("  ")
    choices = re.search(r"(\w+(?:\|\w+)+)\]?>", usage)
    default = re.search(r"default: ([^;\]]+)", " ".join(text.split()))
    return {
        "required": "required]" in text,
        "is_flag": usage.split()[-1].startswith("-"),
        "takes_many": "<list[" in usage,
        "default": default and default[1],
        "choices": set(choices[1].lower().split("|")) if choices else None,
    }


def test_every_command_takes_what_it_took(release, head):
    documented, today = commands_of(release), commands_of(head)
    assert "runner" in documented["kernelrank token create"]["--role"]["choices"]
    assert documented["kernelrank serve"]["--port"]["default"] == "8000"
    assert documented.keys() - today.keys() == set()
    faults = []
    for command, options in documented.items():
        for name, was in options.items():
            if name not in today[command] or not option_accepts(today[command][name], was):
                faults.append(f"{command} {name}: {was} became {today[command].get(name)}")
        required = [name for name, now in today[command].items() if now["required"] and name not in options]
        faults += [f"{command} requires the new {name}" for name in required]
    assert faults == []


def option_accepts(now, was):
    return (
        now["is_flag"] == was["is_flag"]
        and now["takes_many"] >= was["takes_many"]
        and now["required"] <= was["required"]
        and was["default"] in (None, now["default"])
        and (not now["choices"] or (bool(was["choices"]) and was["choices"] <= now["choices"]))
    )


def test_released_migrations_are_unchanged(release, head):
    released = {path.name: path.read_bytes() for path in release.folder.glob("db/**/[0-9]*.sql")}
    today = {path.name: path.read_bytes() for path in head.folder.glob("db/**/[0-9]*.sql")}
    assert released
    assert list(lost(released, today)) == []
