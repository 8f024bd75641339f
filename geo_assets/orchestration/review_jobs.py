"""Define the jobs that approve and reject a layer's staged releases."""

from typing import Literal

import dagster as dg
from pydantic import Field

from geo_assets.core.errors import GeoAssetsError
from geo_assets.engine.context import Engine
from geo_assets.ledger.rows import Author, current_actor
from geo_assets.orchestration.dagster_internals.runs import replace_failure_message
from geo_assets.orchestration.layer_handle import LayerHandle
from geo_assets.publish.decisions import Decider


class ReviewConfig(dg.Config):
    """A decision about one staged release."""

    release: int = Field(description="The number of the release that was reviewed.")
    reason: str | None = Field(None, description="A remark, which a rejection must have.")
    actor: str | None = Field(None, description="Who decided. The default is the run's own user.")
    period: str | None = Field(None, description="The period that the release is of, if any.")


def review_job(handle: LayerHandle, action: Literal["approve", "reject"]) -> dg.JobDefinition:
    """Define a job that does what the command of the same name does."""
    name = handle.definition_name(action)

    @dg.op(name=f"{name}_release", required_resource_keys={handle.engine_key})
    def decide(context: dg.OpExecutionContext, config: ReviewConfig) -> None:
        engine: Engine = getattr(context.resources, handle.engine_key)
        author = Author(context.run.run_id, config.actor or current_actor())
        try:
            layer = handle.load(config.period)
            with engine.database.connect() as connection:
                decider = Decider(connection, engine.store, layer, author, config.reason)
                (decider.approve if action == "approve" else decider.reject)(config.release)
        except GeoAssetsError as error:
            replace_failure_message(context.instance, context.run.run_id, str(error))
            raise

    @dg.job(
        name=name,
        description=f"{action.capitalize()}s a staged release of the layer {handle.name}.",
        run_tags=dict(handle.deployment.run_tags),
        executor_def=dg.in_process_executor,
    )
    def job() -> None:
        decide()

    return job
