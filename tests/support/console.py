"""A visitor to the console, signed in as any user, and the addresses of its pages."""

import re
from datetime import timedelta
from html import unescape

from ax_evals.server.core.access import Scope
from ax_evals.server.identity.tokens import new_token, token_digest
from tests.support.people import COOKIE, Visitor, give_password, notice, short
from tests.support.tenants import as_operator


class SignedIn(Visitor):
    """Its session needs no tab key, like one on a hosted server."""

    def __init__(self, server, user_id, org_id=None):
        super().__init__(server.url, new_token("axs"))
        values = {"user_id": user_id, "org_id": org_id, "scopes": sorted(Scope), "digest": token_digest(self.cookie)}
        as_operator(server, lambda session: session.execute("session_start", lifetime=timedelta(days=1), **values))
        give_password(server, user_id)
        self._org_path = f"{self.root}/orgs/{org_id}" if org_id else super().org_path()

    def org_path(self):
        return self._org_path

    def crawl(self, start="/", limit=600):
        """Every page and download that links lead to, by short address. It follows one filter at a time."""
        found, waiting = {}, [start]
        while waiting:
            if (path := waiting.pop()) in found:
                continue
            found[path] = response = self.get(path)
            assert len(found) <= limit
            links = [unescape(href) for href in re.findall(r'<a [^>]*href="(/[^"#]*)', response.text)]
            links += [response.headers["location"]] if response.is_redirect else []
            waiting += [link for link in map(short, links) if link.startswith("/agents/") and _is_new_kind(link, path)]
        return found

    def open(self, tab, path="/"):
        tab.context.add_cookies([{"name": COOKIE, "value": self.cookie, "domain": "127.0.0.1", "path": "/console"}])
        tab.goto(self.url + self.placed(path))
        return tab


def _is_new_kind(link, current):
    return "?" not in current or link.partition("?")[0] != current.partition("?")[0]


def previewed(visitor, path, file, **choices):
    """Previews an upload, and returns the fields that its import button would send."""
    page = visitor.post(path, file=file, **choices)
    assert page.status_code == 200, notice(page)
    return {
        "file": file,
        **choices,
        **dict(re.findall(r'name="(previewed|form_id)" value="(.*?)"', page.text.partition("<main")[2])),
    }


def eval_path(api):
    return "/agents/{agent_id}/evals/{eval_id}".format(**api.ids)


def dataset_path(api):
    return f"{eval_path(api)}/datasets/{api.ids['dataset_id']}"


def text_of(page):
    """A page's words, with single spaces between them."""
    return " ".join(unescape(re.sub("<[^>]*>", " ", page.text)).split())
