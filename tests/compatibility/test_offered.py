"""A program written against a release keeps working: nothing that the release offered is lost."""

import inspect
from inspect import Parameter

import graphql

from kernelrank.catalog.filters import GroupFilter, parse_search

# Parts of offered classes that a program could use only together with an internal name.
INTERNAL = {
    "kernelrank.schema.context:Catalog.facts",
}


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


def test_every_setting_is_kept_with_its_default(release, head):
    offered = release.ask("settings")
    assert "KERNELRANK_DATABASE_URL" in offered
    # A higher limit refuses nothing that the release admitted. CHANGELOG.md names the change.
    raised = {"KERNELRANK_MAX_COST": ("200000", "1000000")}
    assert lost(offered, head.ask("settings")).items() <= raised.items()


def test_every_command_takes_what_it_took(release, head):
    offered, today = release.ask("commands"), head.ask("commands")
    assert "runner" in offered["kernelrank token create"]["--role"]["choices"]
    assert offered.keys() - today.keys() == set()
    faults = []
    for command, options in offered.items():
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
        and (was["required"] or (not now["required"] and now["default"] == was["default"]))
        and (not now["choices"] or (bool(was["choices"]) and set(was["choices"]) <= set(now["choices"])))
    )


def test_every_offered_python_name_takes_the_calls_that_it_took(release, head):
    names = release.ask("offered_names")
    offered, today = release.ask("signatures", names), head.ask("signatures", names)
    assert set(names) <= offered.keys()
    assert {"kernelrank.schema.execution:Service.query", "kernelrank.ingest.items:Run"} <= offered.keys()
    assert offered.keys() - today.keys() - INTERNAL == set()
    faults = {
        name: fault
        for name, was in offered.items()
        if was and name not in INTERNAL and (fault := refused_call(name, was, today[name]))
    }
    assert faults == {}


def refused_call(name, was, now):
    """Make the shortest and the longest call that the release took, by position and by keyword."""
    if now is None or now["awaited"] != was["awaited"]:
        return f"{was} became {now}"
    signature = inspect.Signature(
        Parameter(each, getattr(Parameter, kind), default=None if optional else Parameter.empty)
        for each, kind, optional in now["parameters"]
    )
    longest = [(each, kind) for each, kind, _ in was["parameters"] if f"{name}.{each}" not in INTERNAL]
    shortest = [
        (each, kind)
        for each, kind, optional in was["parameters"]
        if not (optional or kind.startswith("VAR_"))
    ]
    for given in (shortest, longest):
        for positional in (("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD"), ("POSITIONAL_ONLY",)):
            has_rest = any(kind == "VAR_POSITIONAL" for _, kind in given)
            kinds = (*positional, "POSITIONAL_OR_KEYWORD", "VAR_POSITIONAL") if has_rest else positional
            # Each value is the name that the release gave it, which shows whether it still arrives there.
            try:
                bound = signature.bind(
                    *(each for each, kind in given if kind in kinds),
                    **{each: each for each, kind in given if kind not in kinds},
                )
            except TypeError as error:
                return str(error)
            named = {each for each, kind in given if kind == "POSITIONAL_OR_KEYWORD"}
            for parameter, value in bound.arguments.items():
                if isinstance(value, str) and value in named and value != parameter:
                    return f"the value for {value} now goes to {parameter}"
    return None


def test_released_migrations_are_unchanged(release, head):
    released = {path.name: path.read_bytes() for path in release.folder.glob("db/**/*.sql")}
    today = {path.name: path.read_bytes() for path in head.folder.glob("db/**/*.sql")}
    assert released
    assert list(lost(released, today)) == []


def test_the_releases_parser_of_searches_gives_what_it_gave():
    assert parse_search("Mamba gpu:b200 m=128") == (("mamba",), GroupFilter(gpu="b200", axes=(("m", 128),)))
