"""Two worlds that differ only in which hidden cases had which outcomes. Their totals are equal."""

import uuid

from tests.support.processes import query
from tests.support.tenants import BLIND_SCOPES
from tests.support.world import World

OPEN = ("a-train", "c-validation", "e-train")
HIDDEN = ("b-test", "d-test", "g-test", "h-test", "i-test", "j-test")
TAGS = {"b-test": ["red"], "d-test": ["red", "alone"], "h-test": ["blue"], "a-train": ["red", "blue"]}
GRADERS = ("exact", "tone", "toxicity")
REVEALED = 6

# Name: version, how it ended, and for each trial a letter a test case: passed, failed, error, skipped or completed.
# Version 5 lacks the last test case of version 4, and version 6 has the test split of 5.
RUNS = {
    "first": (4, "completed", ["ffpepf"]),
    "second": (4, "completed", ["fpfpsc"]),
    "trials": (4, "completed", ["fpppef", "ffpspf"]),
    "crashed": (4, "failed", ["pfe"]),
    "recording": (4, None, ["pfep"]),
    "pruned": (5, "completed", ["pfefp"]),
    # Every case went alike, so that whoever has revealed it can pair it with `pruned` and get equal totals.
    "uniform": (REVEALED, "completed", ["fffff"]),
}
PAIRS = (
    ("first", "second"), ("second", "trials"), ("first", "crashed"), ("first", "recording"), ("recording", "first"),
    ("first", "pruned"), ("pruned", "first"), ("uniform", "pruned"), ("first", "uniform"), ("candidate", "first"),
    ("recording", "recording"),
)  # fmt: skip
_STATUSES = {status[0]: status for status in ("passed", "failed", "error", "skipped", "completed")}


def twin_worlds(server):
    dataset_id = str(uuid.uuid4())
    return Twin(server, dataset_id, shuffled=False), Twin(server, dataset_id, shuffled=True)


class Twin(World):
    """A world with versions 4 to 6 and `RUNS` besides. `callers` have revealed no run that differs from its twin's."""

    def __init__(self, server, dataset_id, shuffled):
        self._dataset_id, self._shuffled = dataset_id, shuffled
        super().__init__(server)
        self.callers = {
            "blind": self.user("admin", BLIND_SCOPES, email=self.email),
            "trusted": self.user(),
            "viewer": self.user("viewer"),
            "revealer of others": self.user().revealing(2).revealing(REVEALED),
        }

    def _fill(self):
        self._share_dataset_id()
        super()._fill()
        api, graders = self.admin, [{"name": name, "higher_is_better": name != "toxicity"} for name in GRADERS]
        api.call("eval_update", expected_updated_at=api.record("eval_get")["updated_at"], values={"graders": graders})
        for keys in (HIDDEN, HIDDEN[:-1], HIDDEN[:-1]):
            cases = [self.case(key) | {"tags": TAGS.get(key, [])} for key in (*OPEN, *keys)]
            api.call("dataset_cases_import", lines=cases, sync=True, overwrite=True)
            version = api.publish()
            self.versions[version["version"]] = version
        for number, (name, (version, finish, trials)) in enumerate(RUNS.items()):
            results = []
            for trial, letters in enumerate(trials, 1):
                results += [self._outcome(key, trial, "pfe"[(n + number) % 3], n) for n, key in enumerate(OPEN)]
                results += self._hidden_outcomes(name, trial, letters)
            self.runs[name] = api.run(results, version, finish, name=name, metadata={"branch": "main"})
            self.label(self.runs[name], HIDDEN[-1], f"shuffled {self._shuffled}")

    def _share_dataset_id(self):
        """Some hashes and orders derive from it. With equal ids, those can be compared too."""
        self.admin.call("dataset_delete")
        self.admin, self.ids["dataset_id"] = self.admin.at(dataset_id=self._dataset_id), self._dataset_id
        self.caller = self.admin
        query(
            self.server.database_url,
            "insert into ax.datasets (org_id, eval_id, id, name, metadata) values ($1, $2, $3, $4, '{}')",
            *(self.org.id, self.ids["eval_id"], self._dataset_id, self.names["dataset_id"]),
        )

    def _hidden_outcomes(self, run, trial, letters):
        if self._shuffled and run == "recording":
            letters = "effs"  # Until a run ends, even its totals are hidden.
        # Runs on the same cases are shuffled alike, which keeps their paired totals. Other runs are shuffled otherwise.
        shift = (len(letters) // 2 if len(letters) % 2 else 1) * self._shuffled
        places = [(place + shift) % len(letters) for place in range(len(letters))]
        return [
            self._outcome(key, trial, letters[place], 0 if run == "uniform" else place + len(run) * place % 3)
            for key, place in zip(HIDDEN, places, strict=False)
        ]

    def _outcome(self, key, trial, letter, size):
        scores = {} if letter in "es" else {"exact": int(letter == "p"), "tone": size / 7, "toxicity": size % 2}
        return self.result(key, _STATUSES[letter]) | {
            "trial": trial,
            "scores": scores,
            "assertions": [{"grader": grader, "passed": score > 0} for grader, score in scores.items()],
            "latency_ms": None if letter == "s" else 10.1 + 7 * size,
            "cost_usd": size / 1000,
            "tokens": {"output": 100 * size},
            "output": self.text("output", key) * (1 + 2000 * (letter == "e" and key in HIDDEN)),
        }
