-- name: audit
insert into audit_log (action, details) values (:action, :details);
