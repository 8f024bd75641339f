"""The `[s3]` table of a project file."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator


class S3Settings(BaseModel):
    """An `[s3]` table. Keys have no place in it: they come from AWS's usual chain."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    endpoint_url: Annotated[str, Field(pattern=r"^https?://[^@?\s]+$")] | None = None
    region_name: str | None = None
    profile_name: str | None = None
    use_unsigned_session: bool = False
    requester_pays: bool = False
    max_attempts: Annotated[int, Field(ge=1, le=20)] | None = None

    @model_validator(mode="after")
    def _payer_is_known(self) -> Self:
        if self.requester_pays and self.use_unsigned_session:
            raise ValueError("requester_pays needs credentials, so remove use_unsigned_session")
        return self
