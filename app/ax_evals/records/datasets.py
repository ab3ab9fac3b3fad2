"""Datasets, their cases and their versions."""

from typing import Annotated, Any, Literal, NotRequired, get_args

from typing_extensions import TypedDict

from ax_evals.records.envelopes import PageToken
from ax_evals.records.meaning import Meaning

Split = Literal["train", "validation", "test"]
HeldOut = Annotated[int, Meaning("Hidden test cases that this reply leaves out")]
Erased = Annotated[bool, Meaning("Only there if an admin has destroyed its content")]
SPLITS: tuple[Split, ...] = get_args(Split)
DraftRevision = Annotated[int, Meaning("Grows whenever the draft's cases change")]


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
    max_test_runs: Annotated[int | None, Meaning("Test results are refused once a version's test_run_count is this")]
    latest_version: int | None
    case_counts: Annotated[SplitCounts, Meaning("The draft's active cases")]
    draft_revision: DraftRevision
    created_at: str
    updated_at: str


class CaseRow(TypedDict):
    case_key: str
    split: NotRequired[Split]
    tags: NotRequired[list[str]]
    input: NotRequired[Any]
    expected: NotRequired[Any]
    metadata: NotRequired[dict[str, Any]]
    redacted_held_out: Annotated[bool, Meaning("If true, input, expected and metadata are left out")]
    erased: NotRequired[Erased]


class SnapshotRow(CaseRow):
    body_digest: NotRequired[Annotated[str, Meaning("Of an erased case, in hex, so that hashes can still be checked")]]


class Case(CaseRow):
    id: NotRequired[str]
    active: NotRequired[bool]
    created_at: NotRequired[str]
    updated_at: NotRequired[str]


class PublishedCase(SnapshotRow):
    version: int


class UpsertCounts(TypedDict):
    created: int
    updated: int
    unchanged: int


class ImportCounts(UpsertCounts):
    deactivated: int
    skipped: Annotated[int, Meaning("Redacted rows")]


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
    test_exposure: Annotated[Exposure | None, Meaning("Test cases found leaked at publishing")]
    revealed: Annotated[bool, Meaning("Whether this caller sees its test cases")]
    has_erased_cases: bool
    reveal_count: int
    test_run_count: Annotated[int, Meaning("Runs that scored a version which shares a test input with this one")]


class SnapshotPage(TypedDict):
    rows: list[SnapshotRow]
    nextPageToken: PageToken
    contentHash: Annotated[str, Meaning("Of the whole version, whatever is redacted or filtered")]


class CaseKey(TypedDict):
    case_key: str
    split: Split
    erased: NotRequired[Erased]


class CaseChange(TypedDict):
    case_key: str
    change: Literal["added", "removed", "changed"]
    before: SnapshotRow | None
    after: SnapshotRow | None


class ChangeCounts(TypedDict):
    added: int
    removed: int
    changed: int


class DiffPage(TypedDict):
    rows: list[CaseChange]
    nextPageToken: PageToken
    counts: ChangeCounts
    draft_revision: NotRequired[DraftRevision]
    blind_test_edit: NotRequired[Annotated[bool, Meaning("A blind credential has edited the draft's test cases")]]


# In the order listed, the gravest first.
FindingKind = Literal["split_overlap", "previously_visible", "conflicting_expected", "duplicate_input", "never_passed"]


class Finding(TypedDict):
    kind: FindingKind
    case_keys: Annotated[list[str], Meaning("The first 100")]
    case_count: int


class FindingPage(TypedDict):
    rows: list[Finding]
    nextPageToken: PageToken
    counts: Annotated[dict[str, int], Meaning("Rows of each kind")]
    held_out: HeldOut


class Reveal(TypedDict):
    id: str
    dataset_id: str
    version: int
    user_id: str
    user_name: Annotated[str | None, Meaning("The user's email, or the service account's name")]
    client_id: str | None
    reason: str | None
    created_at: str


class Restoration(TypedDict):
    restored: Annotated[int, Meaning("Cases given the version's values again")]
    deactivated: Annotated[int, Meaning("Cases that the version lacks")]


class Erasure(TypedDict):
    cases: int
    results: int
    labels: int


class Deletion(TypedDict):
    id: str
    name: str
    deleted: Annotated[bool, Meaning("False after a dry run")]
    evals: int
    datasets: int
    cases: Annotated[int, Meaning("The drafts' active ones")]
    versions: int
    runs: int
