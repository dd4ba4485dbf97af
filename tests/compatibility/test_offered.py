"""A program written against a release keeps working: nothing that the release offered is lost."""

import graphql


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


def test_released_migrations_are_unchanged(release, head):
    released = {path.name: path.read_bytes() for path in release.folder.glob("db/**/*.sql")}
    today = {path.name: path.read_bytes() for path in head.folder.glob("db/**/*.sql")}
    assert released
    assert list(lost(released, today)) == []
