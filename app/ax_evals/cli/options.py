"""The options that client commands share. A command takes one of these as a keyword-only parameter."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from cyclopts import Parameter

from ax_evals.client import Client, Dataset

Flag = Annotated[bool, Parameter(negative=(), show_default=False)]
Repeated = Annotated[tuple[str, ...], Parameter(show_default=False)]
Split = Literal["train", "validation", "test"]
JsonFlag = Annotated[Flag, Parameter(name="--json", help="Print JSON.")]
OrgOption = Annotated[str | None, Parameter(env_var="AX_ORG", help="Organization; by default the credential's.")]

AGENT = Parameter(env_var="AX_AGENT", help="Agent, by name or id.")
EVAL = Parameter(env_var="AX_EVAL", help="Eval, by name or id.")
# No environment variable: left set, it would make a plain `ax datasets pull` update ax.lock instead of following it.
DATASET = Parameter(help="Dataset, by name or id.")
# A command that has no use for one of these still takes it, so that a script can pass the same flags to all.
Unused = Annotated[str | None, Parameter(show=False)]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class InOrg:
    org: OrgOption = None
    agent: Unused = None
    eval: Unused = None
    dataset: Unused = None
    json: JsonFlag = False

    def connect(self) -> Client:
        return Client(org=self.org)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class InAgent(InOrg):
    agent: Annotated[str, AGENT] = field()

    @property
    def address(self) -> dict[str, str]:
        """The arguments that name this place in an operation. The client adds the organization."""
        return {"agent_id": self.agent}


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class InEval(InAgent):
    eval: Annotated[str, EVAL] = field()

    @property
    def address(self) -> dict[str, str]:
        return super().address | {"eval_id": self.eval}


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class InDataset(InEval):
    dataset: Annotated[str, DATASET] = field()

    @property
    def address(self) -> dict[str, str]:
        return super().address | {"dataset_id": self.dataset}

    def open(self, client: Client) -> Dataset:
        return client.dataset(self.agent, self.eval, self.dataset)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class AmongRuns(InEval):
    dataset: Annotated[str | None, DATASET] = None


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class AmongPins(InOrg):
    agent: Annotated[str | None, AGENT] = None
    eval: Annotated[str | None, EVAL] = None
    dataset: Annotated[str | None, DATASET] = None


ANY_ORG = InOrg()
EVERY_PIN = AmongPins()
