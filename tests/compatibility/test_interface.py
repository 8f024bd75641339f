"""Everything that version 1 released still exists. Additions pass; removals and renames fail."""

import hashlib
from pathlib import Path

import pytest

import geo_assets
from tests.compatibility import declarations, outputs
from tests.compatibility.stored_project import V1, StoredProject, recorded, unpack

PINNED = recorded("interface.json")


def removed(describe, *arguments):
    """Return the pinned facts that `describe` no longer finds, by subject."""
    today = describe(*arguments)
    return {
        subject: sorted(set(facts) - set(today.get(subject, ())))
        for subject, facts in PINNED[describe.__name__].items()
        if subject not in today or not set(facts) <= set(today[subject])
    }


def test_the_first_migration_is_frozen():
    """Released databases have applied it. A change of schema is a new migration."""
    (migration,) = Path(geo_assets.__file__).parent.rglob("0001_initial.sql")
    digest = hashlib.sha256(migration.read_bytes()).hexdigest()
    assert digest == "d94705144dc4ab49a41cb84dff2090faffff9ffedb322775d573b2b0054c9ecb"


def test_the_python_api_keeps_its_names_parameters_and_defaults():
    assert removed(declarations.python_api) == {}


def test_the_commands_keep_their_arguments_and_options():
    assert removed(declarations.commands) == {}


def test_no_function_or_command_requires_a_new_argument():
    today = declarations.required_arguments()
    new = [
        f"{subject}: {argument}"
        for subject, required in PINNED["required_arguments"].items()
        for argument in today[subject]
        if argument not in required
    ]
    assert new == []


def test_a_project_file_with_every_key_and_choice_still_loads():
    project = geo_assets.load_project(V1 / "every-key.toml")
    assert len(project.layers) == (V1 / "every-key.toml").read_text().count("\nsource = ")


def test_dagster_finds_the_names_that_its_instances_hold(tmp_path):
    unpack(tmp_path)
    with StoredProject(tmp_path, "postgresql://127.0.0.1:9/unused").current():
        assert removed(declarations.dagster_names) == {}


@pytest.mark.parametrize(
    "describe",
    [
        outputs.json_of_questions,
        outputs.json_of_maintenance,
        outputs.json_of_builds,
        outputs.result_attributes,
        outputs.routes,
    ],
)
def test_results_keep_their_keys(stored, describe):
    assert removed(describe, stored) == {}


@pytest.mark.long
def test_the_demo_and_the_embedded_database_keep_their_json_keys(tmp_path):
    assert removed(outputs.json_of_embedded_database, tmp_path) == {}
