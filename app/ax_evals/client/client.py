from pathlib import Path

from ax_evals.client.connection import Connection
from ax_evals.client.dataset import Dataset, DatasetVersion
from ax_evals.client.lock import HashMismatch, Pin, read_lock


class Client(Connection):
    """A connection to one server. With no arguments it uses the `AX_*` variables, or else `ax login`."""

    def dataset(self, agent: str, eval: str, dataset: str) -> Dataset:
        """A handle on a dataset, by names or ids. Nothing is fetched yet."""
        return Dataset(self, agent, eval, dataset)

    def pinned(self, name: str, folder: str | Path = ".") -> DatasetVersion:
        """The version that the folder's `ax.lock` pins under this name. Its hash is checked against the lock."""
        return self.open_pin(read_lock(Path(folder)).pin(name))

    def open_pin(self, pin: Pin) -> DatasetVersion:
        version = Dataset(self, pin.agent_id, pin.eval_id, pin.dataset_id, pin.org_id).version(pin.version)
        if version.info["content_hash"] != pin.content_hash:
            raise HashMismatch(
                f"Version {pin.version} of {pin.name} is {version.info['content_hash']} on the server, "
                f"but ax.lock pins {pin.content_hash}."
            )
        return version
