from urllib.parse import urlsplit

import pytest

from ax_evals.client import Client
from ax_evals.errors import InDoubt
from tests.support.lossy_proxy import LossyProxy
from tests.support.processes import Server, create_database, shared_cluster
from tests.support.tenants import Org, case


def test_a_write_whose_commit_went_unanswered_is_repeated_only_if_that_is_harmless():
    direct = urlsplit(create_database())
    with (
        LossyProxy(str(next(shared_cluster().socket_dir.glob(".s.PGSQL.*[0-9]")))) as proxy,
        Server(database_url=f"postgresql://{direct.username}@127.0.0.1:{proxy.port}{direct.path}") as server,
    ):
        at = Org.create(server).user().with_dataset([case("a")], publish=True)
        with Client(at.url, token=at.token) as client:
            dataset = client.dataset(*at.ids.values())
            with dataset.version().start_run() as run:
                proxy.lose_answers(b"commit")
                run.record("a", passed=True)
            assert (run.info["status"], run.recorded, run.unchanged) == ("completed", 0, 1)

            proxy.lose_answers(b"commit")
            with pytest.raises(InDoubt, match="may have taken effect"):
                client.call("eval_run_create", **dataset.address, values={"version": 1})
        assert len(at.rows("eval_runs")) == 2
