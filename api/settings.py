"""Settings, read from `KERNELRANK_*` variables."""

from pathlib import Path

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="KERNELRANK_", env_ignore_empty=True)

    database_url: str | None = None
    data_dir: Path | None = None
    public_url: str | None = None
    rerun_tolerance: float = Field(default=0.05, ge=0)
