"""Datasets, their cases and their versions."""

from typing import Annotated, Any, Literal, NotRequired, TypedDict, get_args

from msgspec import Meta

from ax_evals.records.envelopes import Page

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)


class SplitCounts(TypedDict):
    train: int
    validation: int
    test: int


class Dataset(TypedDict):
    id: str
    eval_id: str
    name: str
    description: str | None
    metadata: dict[str, Any]
    archived: bool
    latest_version: int | None
    case_counts: Annotated[SplitCounts, Meta(description="The draft's active cases")]
    created_at: str
    updated_at: str


class SnapshotRow(TypedDict):
    case_key: str
    split: NotRequired[Split]
    tags: NotRequired[list[str]]
    input: NotRequired[Any]
    expected: NotRequired[Any]
    metadata: NotRequired[dict[str, Any]]
    redacted_held_out: Annotated[bool, Meta(description="If true, input, expected and metadata are left out")]


class Case(SnapshotRow):
    id: NotRequired[str]
    active: NotRequired[bool]
    created_at: NotRequired[str]
    updated_at: NotRequired[str]


class UpsertCounts(TypedDict):
    created: int
    updated: int
    unchanged: int


class ImportCounts(UpsertCounts):
    deactivated: int
    skipped: Annotated[int, Meta(description="Redacted rows")]


class SplitHashes(TypedDict):
    train: str
    validation: str
    test: str


class Exposure(TypedDict):
    split_overlap: int
    previously_visible: int


class Version(TypedDict):
    id: str
    dataset_id: str
    version: int
    content_hash: str | None
    split_hashes: SplitHashes | None
    case_counts: SplitCounts | None
    has_snapshot: bool
    notes: str | None
    published_by: str
    created_at: str
    test_exposure: Annotated[Exposure | None, Meta(description="Test cases found leaked at publishing")]
    revealed: Annotated[bool, Meta(description="Whether this caller sees its test cases")]
    reveal_count: int
    test_run_count: Annotated[int, Meta(description="Runs against every version with this test split")]


class SnapshotPage(Page[SnapshotRow]):
    contentHash: Annotated[str, Meta(description="Of the whole version, whatever is redacted or filtered")]


class CaseKey(TypedDict):
    case_key: str
    split: Split


class CaseChange(TypedDict):
    case_key: str
    change: Literal["added", "removed", "changed"]
    before: SnapshotRow | None
    after: SnapshotRow | None


class ChangeCounts(TypedDict):
    added: int
    removed: int
    changed: int


class DiffPage(Page[CaseChange]):
    counts: ChangeCounts


# In the order listed, the gravest first.
FindingKind = Literal["split_overlap", "previously_visible", "conflicting_expected", "duplicate_input", "never_passed"]


class Finding(TypedDict):
    kind: FindingKind
    case_keys: Annotated[list[str], Meta(description="The first 100")]
    case_count: int


class FindingPage(Page[Finding]):
    counts: Annotated[dict[str, int], Meta(description="Rows of each kind")]


class Reveal(TypedDict):
    id: str
    dataset_id: str
    version: int
    user_id: str
    user_name: Annotated[str | None, Meta(description="The user's email, or the service account's name")]
    client_id: str | None
    reason: str | None
    created_at: str
