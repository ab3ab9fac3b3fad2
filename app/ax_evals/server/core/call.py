"""What a handler works with: one transaction, already admitted to one organization."""

from typing import IO, Any, TypeVar

from ax_evals.errors import AxError, NotFound
from ax_evals.server.core.access import Caller
from ax_evals.server.core.db.session import Row, Session, as_shape
from ax_evals.server.settings import Settings

T = TypeVar("T")


class Call(Session):
    """The resolved ids are attributes, and default parameters of every query. One that was not given is None."""

    def __init__(
        self,
        name: str,
        connection: Any,
        entered: Row,
        caller: Caller,
        settings: Settings,
        signing_key: bytes,
        upload: IO[bytes] | None,
    ) -> None:
        super().__init__(connection, entered | {"user_id": caller.user_id, "credential_id": caller.credential_id})
        self.name = name
        self.caller = caller
        self.settings = settings
        self.signing_key = signing_key
        self.upload = upload
        self.role: str = entered["role"]
        self.org_id: str = entered["org_id"]
        self.agent_id: str = entered["agent_id"]
        self.eval_id: str = entered["eval_id"]
        self.dataset_id: str = entered["dataset_id"]
        self.run_id: str = entered["run_id"]
        self.base_run_id: str = entered["base_run_id"]

    async def one(self, name: str, missing: AxError | None = None, /, **parameters: Any) -> Row:
        row = await self.row(name, **parameters)
        if row is None:
            raise missing or NotFound("It was deleted a moment ago. List again to see what there is.")
        return row

    async def record(self, shape: type[T], name: str, missing: AxError | None = None, /, **parameters: Any) -> T:
        return as_shape(shape, await self.one(name, missing, **parameters))

    async def audit(self, action: str, /, **details: Any) -> None:
        await self.execute("audit", action=action, details=details)
