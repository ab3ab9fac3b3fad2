-- name: signing_key
select secret from signing_key;
