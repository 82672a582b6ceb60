"""What `inspect` returns."""

from msgspec import Struct

from ..._stored import held
from .findings import Finding
from .fit import Fit


@held
class Role(Struct, frozen=True):
    id: int
    token: str | None


@held
class MovedToken(Struct, frozen=True):
    token: str
    stated_id: int
    id: int


@held
class FastPath(Struct, frozen=True):
    name: str
    is_on: bool
    detail: str


@held
class Report(Struct, frozen=True):
    vocabulary: int
    largest_id: int | None
    roles: dict[str, Role]
    stages: dict[str, list[str]]
    repairs: list[str]
    moved_tokens: list[MovedToken]
    findings: list[Finding]
    fast_paths: list[FastPath]
    corpus: Fit | None
