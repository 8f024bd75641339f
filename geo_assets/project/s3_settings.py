"""The `[s3]` table of a project file."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field


class S3Settings(BaseModel):
    """An `[s3]` table. Keys have no place in it: they come from AWS's usual chain."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    endpoint_url: Annotated[str, Field(pattern=r"^https?://[^@?\s]+$")] | None = None
    region_name: str | None = None
    profile_name: str | None = None
    use_unsigned_session: bool = False
    max_attempts: Annotated[int, Field(ge=1, le=20)] = 5
