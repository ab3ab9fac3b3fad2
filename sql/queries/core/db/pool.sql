-- name: begin
-- Opens a transaction in one round trip. Everything is local to it, so a pooler may hand the connection on.
begin {access};
set local role {role};
set local search_path = ax;
set local statement_timeout = {statement_ms};
set local lock_timeout = {lock_ms};
set local idle_in_transaction_session_timeout = 60000;
