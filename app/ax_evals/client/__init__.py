"""A synchronous client for the HTTP API. Failures raise the classes in `ax_evals.errors`."""

from ax_evals.client.client import Client
from ax_evals.client.dataset import Dataset, DatasetVersion
from ax_evals.client.lock import HashMismatch
from ax_evals.client.records import Case, ImportCounts, Record
from ax_evals.client.run import Run
from ax_evals.records.datasets import Version

__all__ = ["Case", "Client", "Dataset", "DatasetVersion", "HashMismatch", "ImportCounts", "Record", "Run", "Version"]
