"""Describe what the package declares: its Python API, its commands and its names in Dagster.

Each function returns lists of facts by subject. The facts are worded so that a compatible change,
such as a new option or a new default for a required argument, only adds to them.
"""

import dataclasses
import inspect
from importlib import import_module
from inspect import Parameter
from typing import Literal, get_args, get_origin

from typer.main import get_command

import geo_assets
from tests.support.site import app

NOT_CONSTRUCTED_BY_USERS = {"GeoAssetsError", "StoredDataset", "StoredTile", "TileSet"}
INTERNAL_ATTRIBUTES = {"TileSet": {"blocks", "database", "store", "values"}}


def python_api():
    facts = {}
    for name in geo_assets.__all__:
        exported = getattr(geo_assets, name)
        facts[name] = list(_class_facts(name, exported)) if inspect.isclass(exported) else []
        for position, parameter in enumerate(_parameters(name)):
            facts[name] += _parameter_facts(position, parameter)
    return facts


def _parameters(name):
    if name in NOT_CONSTRUCTED_BY_USERS:
        return []
    return inspect.signature(getattr(geo_assets, name)).parameters.values()


def _parameter_facts(position, parameter):
    if parameter.kind in (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD):
        yield f"takes {parameter.name} at position {position}"
    if parameter.kind in (Parameter.KEYWORD_ONLY, Parameter.POSITIONAL_OR_KEYWORD):
        yield f"takes {parameter.name} by name"
    if parameter.default is not Parameter.empty:
        yield f"{parameter.name} defaults to {parameter.default!r}"


def _class_facts(name, cls):
    if issubclass(cls, Exception):
        yield "is an exception"
        return
    if hasattr(cls, "__iter__"):
        yield "is iterable"
    fields = (
        [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    )
    for attribute in sorted({*dir(cls), *fields} - INTERNAL_ATTRIBUTES.get(name, set())):
        if not attribute.startswith("_"):
            is_method = inspect.isfunction(getattr(cls, attribute, None))
            yield f"has {attribute}()" if is_method else f"has {attribute}"


def commands():
    root = get_command(app)
    facts = {
        name: [fact for label, param in _labelled(command) for fact in _facts(label, param)]
        for name, command in _walk("geo-assets", root)
    }
    facts["geo-assets"] += [f"takes {name}" for name in root.context_settings["help_option_names"]]
    return facts


def _walk(name, command):
    yield name, command
    for subcommand_name, subcommand in sorted(getattr(command, "commands", {}).items()):
        yield from _walk(f"{name} {subcommand_name}", subcommand)


def _labelled(command):
    """Yield each argument under its position, and each option under each of its spellings."""
    arguments = [param for param in command.params if param.param_type_name == "argument"]
    for position, argument in enumerate(arguments, 1):
        yield f"argument {position} ({argument.name})", argument
    for option in command.params:
        if option not in arguments:
            yield from ((spelling, option) for spelling in (*option.opts, *option.secondary_opts))


def _facts(label, parameter):
    is_flag = getattr(parameter, "is_flag", False)
    yield f"takes {label} as a flag" if is_flag else f"takes {label} with a value"
    if parameter.multiple:
        yield f"{label} can be repeated"
    if parameter.default is not None and not is_flag:
        yield f"{label} defaults to {parameter.default}"
    if parameter.envvar:
        yield f"{label} is read from {parameter.envvar}"
    annotation = parameter.type_descriptor.annotation
    for choice in get_args(annotation) if get_origin(annotation) is Literal else ():
        yield f"{label} can be {choice}"


def required_arguments():
    """Return what a caller must give. Unlike the other lists, these may only shrink."""
    variadic = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    in_python = {
        name: [
            parameter.name
            for parameter in _parameters(name)
            if parameter.default is Parameter.empty and parameter.kind not in variadic
        ]
        for name in geo_assets.__all__
    }
    return in_python | {
        name: [label for label, parameter in _labelled(command) if parameter.required]
        for name, command in _walk("geo-assets", get_command(app))
    }


def dagster_names():
    """Return the names that Dagster stores for the current project, as workspace.yaml loads it."""
    definitions = import_module("geo_assets.definitions").defs()
    repository = definitions.get_repository_def()
    assets = list(repository.asset_graph.asset_nodes)
    names = {
        "assets": [asset.key.to_user_string() for asset in assets],
        "groups": [asset.group_name for asset in assets],
        "partitions": [asset.partitions_def.name for asset in assets if asset.partitions_def],
        "checks": [key.to_user_string() for key in repository.asset_graph.asset_check_keys],
        "jobs": [job.name for job in definitions.jobs],
        "scheduled jobs": [schedule.job_name for schedule in repository.schedule_defs],
        "sensors": [sensor.name for sensor in repository.sensor_defs],
        "schedules": [schedule.name for schedule in repository.schedule_defs],
        "resources": list(definitions.resources),
        "run config": [
            f"{asset.op.name}.{key}"
            for asset in definitions.assets
            if asset.is_executable
            for key in getattr(asset.op.config_schema.config_type, "fields", ())
        ],
    }
    return {subject: sorted(set(found)) for subject, found in names.items()}
