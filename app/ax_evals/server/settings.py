"""The server's settings, each read from the AX_* variable of the same name."""

from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import urlsplit

from platformdirs import user_data_path
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from ax_evals.errors import InvalidArgument
from ax_evals.records import limits

KIB, MIB, GIB = 2**10, 2**20, 2**30
LOOPBACK_HOSTS = ("127.0.0.1", "::1", "localhost")


class Environment(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="AX_", env_ignore_empty=True, extra="ignore")


class Settings(Environment):
    database_url: str | None = Field(None, repr=False, pattern=r"^postgres(ql)?://")
    data_dir: Path = user_data_path("ax-evals")
    public_url: str = ""
    allowed_origins: Annotated[list[str], NoDecode] = []
    trusted_proxies: str = ""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    metrics_port: int | None = Field(None, ge=1, le=65535)
    metrics_host: str = "127.0.0.1"

    pool_size: PositiveInt = 10
    statement_cache: bool = True
    max_concurrent_requests: PositiveInt = 256
    max_bytes_in_flight: PositiveInt = 64 * MIB
    max_spool_bytes: PositiveInt = 4 * GIB
    pool_timeout: PositiveFloat = 5
    lock_timeout: PositiveFloat = 10
    statement_timeout: PositiveFloat = 30
    bulk_timeout: PositiveFloat = 600
    parse_timeout: PositiveFloat = 120
    parse_memory_bytes: PositiveInt = 384 * MIB
    stall_seconds: PositiveFloat = 30
    drain_seconds: NonNegativeInt = 0
    shutdown_seconds: PositiveInt = 25

    rate_limit: NonNegativeInt = 6000
    max_case_bytes: PositiveInt = MIB
    max_result_bytes: PositiveInt = limits.DEFAULT_MAX_RESULT_BYTES
    max_note_bytes: PositiveInt = 256 * KIB
    max_request_bytes: PositiveInt = 16 * MIB
    max_request_values: PositiveInt = 1_000_000
    max_import_bytes: PositiveInt = GIB
    max_header_bytes: PositiveInt = 64 * KIB
    max_query_length: PositiveInt = 1000
    # The ceilings are what the MCP transport can parse, and what fits in a PostgreSQL index entry.
    max_json_depth: int = Field(limits.DEFAULT_MAX_JSON_DEPTH, ge=1, le=180)
    max_name_length: int = Field(limits.DEFAULT_MAX_NAME_LENGTH, ge=1, le=600)
    max_tags: NonNegativeInt = 64
    max_graders: PositiveInt = limits.DEFAULT_MAX_GRADERS

    @field_validator("allowed_origins", mode="before")
    @classmethod
    def _split_on_commas(cls, value: Any) -> Any:
        return [part.strip() for part in value.split(",")] if isinstance(value, str) else value

    @field_validator("trusted_proxies")
    @classmethod
    def _addresses_or_networks(cls, value: str) -> str:
        for proxy in filter(None, value.split(",")):
            ip_network(proxy.strip())
        return value

    @field_validator("log_level", mode="before")
    @classmethod
    def _any_letter_case(cls, value: str) -> str:
        return value.lower()

    @field_validator("public_url")
    @classmethod
    def _an_origin_safe_for_tokens(cls, value: str) -> str:
        if not value:
            return value
        url = urlsplit(value.lower().rstrip("/"))
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
            raise ValueError("must be a URL such as https://evals.example.com")
        if url.path or url.query or url.fragment or "@" in url.netloc:
            raise ValueError("must hold only a scheme, a host and a port")
        if url.scheme == "http" and not is_loopback(url.hostname):
            raise ValueError("must be https unless its host is a loopback address")
        return url.geturl().removesuffix(":443" if url.scheme == "https" else ":80")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


E = TypeVar("E", bound=Environment)


def read_environment(kind: type[E], **overrides: Any) -> E:
    """A bad setting is reported by the name of its variable and never by its value, which may be a secret."""
    try:
        return kind(**overrides)
    except ValidationError as error:
        problems = (
            f"{''.join(f'AX_{name}'.upper() for name in problem['loc'][:1]) or 'Settings'}: "
            f"{problem['msg'].removeprefix('Value error, ')}"
            for problem in error.errors()
        )
        raise InvalidArgument("; ".join(problems)) from None


def load_settings(**overrides: Any) -> Settings:
    return read_environment(Settings, **overrides)
