"""Reach the step behind the context of an IO manager, and resolve a resource outside a run."""

from collections.abc import Iterator
from typing import Any

import dagster as dg


def resolve_env_vars(resource: dg.ConfigurableResource[Any]) -> Any:
    """Return a copy of the resource in which each `EnvVar` is replaced by its value."""
    return resource.process_config_and_initialize()


def step_identity(context: dg.InputContext | dg.OutputContext) -> object | None:
    """Return an object that the inputs and outputs of one step share, or None outside a run.

    The object can be a key in a `WeakKeyDictionary`.
    """
    try:
        return context.step_context
    except dg.DagsterInvariantViolationError:
        return None


def step_instance(context: dg.OutputContext) -> dg.DagsterInstance:
    """Return the instance on which the output's step runs."""
    return context.step_context.instance


def step_config(context: dg.OutputContext) -> object:
    """Return the run config of the op that produced the output."""
    return context.step_context.op_config


def parent_assets(context: dg.OutputContext) -> Iterator[tuple[dg.AssetKey, list[str] | None]]:
    """Yield each asset that the output depends on, with the partitions that it depends on.

    The assets are ordered by key. The partitions are None for an asset that is not partitioned.
    """
    step = context.step_context
    assets = step.job_def.asset_layer
    for key in sorted(assets.get(context.asset_key).parent_keys, key=dg.AssetKey.to_user_string):
        input_name = assets.get_node_input_name(step.node_handle, key)
        if input_name and step.has_asset_partitions_for_input(input_name):
            subset = step.asset_partitions_subset_for_input(input_name)
            yield key, sorted(subset.get_partition_keys())
        elif not input_name and context.has_asset_partitions:
            # A parent that is not an input is another output of this step, in the same partition.
            yield key, [context.asset_partition_key]
        else:
            yield key, None


def reload_input_version(context: dg.OutputContext, key: dg.AssetKey) -> None:
    """Make the output's provenance cover what the step itself has logged for one of its inputs."""
    context.step_context.wipe_input_asset_version_info(key)
